-- The rows of collection_status for some accounts and days, without reading the ledger's other days.
WITH tried AS (
  SELECT * FROM {ds}.collection_ledger
  WHERE account_id IN UNNEST(@accounts) AND report_date BETWEEN @lo AND @hi AND report_date IN UNNEST(@days)
),
known AS (
  SELECT e.account_id, e.family, day AS report_date
  FROM {ds}.expectations AS e CROSS JOIN UNNEST(@days) AS day
  WHERE e.account_id IN UNNEST(@accounts) AND day BETWEEN e.first_day AND e.last_day
    AND (e.period = 'day' OR (e.period = 'month' AND EXTRACT(DAY FROM day) = 1)
      OR (e.period = 'week' AND MOD(DATE_DIFF(CAST(day AS DATE), DATE '1970-01-05', DAY), 7) = 0))
  UNION DISTINCT
  SELECT account_id, family, report_date FROM tried
),
newest AS (
  SELECT account_id, family, MAX(last_day) AS last_stored FROM ({stored}) AS stored
  WHERE is_held GROUP BY account_id, family
),
days AS (
  SELECT k.account_id, k.family, k.report_date, l.* EXCEPT (account_id, family, report_date), n.last_stored,
    l.pulled_at IS NOT NULL AS is_held, l.row_count > 0 OR l.control_impressions > 0 AS has_delivery
  FROM known AS k
  LEFT JOIN tried AS l ON l.account_id = k.account_id AND l.family = k.family AND l.report_date = k.report_date
  LEFT JOIN newest AS n ON n.account_id = k.account_id AND n.family = k.family
),
judged AS (
{judged_days}
)
SELECT {columns} FROM judged WHERE {where}
