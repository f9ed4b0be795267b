-- collection_status as ranges. Each is cut wherever a status can change, so all its days have the status of the first.
WITH stored AS (
{stored}
),
expected AS (
  SELECT e.*, n.last_stored
  FROM {ds}.expectations AS e
  LEFT JOIN (SELECT account_id, family, MAX(last_day) AS last_stored FROM stored WHERE is_held GROUP BY account_id, family) AS n
    ON n.account_id = e.account_id AND n.family = e.family
),
-- A hole is a run of days that were never tried. One may end before each range, and one on the last day expected.
edges AS (
  SELECT account_id, family, CAST(DATE_SUB(first_day, INTERVAL 1 DAY) AS DATE) AS day_before, last_day FROM stored
  UNION ALL
  SELECT account_id, family, last_day, last_day FROM {ds}.expectations
),
holes AS (
  SELECT account_id, family, day_before, MAX(last_day) OVER (
    PARTITION BY account_id, family ORDER BY day_before ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
  ) AS reached
  FROM edges
),
untried AS (
  SELECT e.account_id, e.family, e.period, LEAST(h.day_before, e.last_day) AS last_day,
    IF(h.reached >= e.first_day, CAST(DATE_ADD(h.reached, INTERVAL 1 DAY) AS DATE), e.first_day) AS first_day
  FROM holes AS h JOIN expected AS e ON e.account_id = h.account_id AND e.family = h.family
  WHERE e.period != 'snapshot'
),
missing AS (
  SELECT account_id, family, first_day, last_day FROM untried WHERE period = 'day' AND first_day <= last_day
  UNION ALL
  SELECT e.account_id, e.family, CAST(day AS DATE), CAST(day AS DATE)
  FROM (SELECT * FROM untried WHERE period != 'day' AND first_day <= last_day) AS e
  CROSS JOIN UNNEST(GENERATE_DATE_ARRAY(e.first_day, e.last_day)) AS day
  WHERE (e.period = 'month' AND EXTRACT(DAY FROM day) = 1)
    OR (e.period = 'week' AND MOD(DATE_DIFF(CAST(day AS DATE), DATE '1970-01-05', DAY), 7) = 0)
),
cuts AS (
  SELECT DISTINCT e.account_id, e.family, e.last_stored, cut
  FROM expected AS e
  CROSS JOIN UNNEST([
    DATE '0001-01-01', e.first_day, e.available_from, IF(e.period = 'snapshot', e.last_stored, NULL),
    CAST(DATE_ADD(NULLIF(e.end_date, DATE '9999-12-31'), INTERVAL 1 DAY) AS DATE)
  ]) AS cut
  WHERE cut IS NOT NULL
),
zones AS (
  SELECT account_id, family, last_stored, cut AS first_day,
    CAST(DATE_SUB(LEAD(cut) OVER (PARTITION BY account_id, family ORDER BY cut), INTERVAL 1 DAY) AS DATE) AS last_day
  FROM cuts
),
days AS (
  SELECT r.* EXCEPT (first_day, last_day), z.last_stored,
    GREATEST(r.first_day, COALESCE(z.first_day, r.first_day)) AS report_date,
    LEAST(r.last_day, COALESCE(z.last_day, r.last_day)) AS last_day
  FROM (
    SELECT * FROM stored
    UNION ALL
    SELECT account_id, family, first_day, last_day, NULL, NULL, NULL, FALSE, NULL, NULL, FALSE, FALSE, FALSE, 0, NULL, NULL
    FROM missing
  ) AS r
  LEFT JOIN zones AS z ON z.account_id = r.account_id AND z.family = r.family
  WHERE z.family IS NULL OR (r.last_day >= z.first_day AND r.first_day <= COALESCE(z.last_day, r.first_day))
),
judged AS (
{judged_days}
)
SELECT * EXCEPT (report_date), report_date AS first_day FROM judged
