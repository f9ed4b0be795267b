-- The days that one daily report expects or has stored, with their status in collection_status.
-- That view also looks for each family's newest day, which reads every partition of the ledger. This does not.
WITH known AS (
  SELECT e.account_id, e.family, CAST(day AS DATE) AS report_date
  FROM {ds}.expectations AS e CROSS JOIN UNNEST(GENERATE_DATE_ARRAY(e.first_day, e.last_day)) AS day
  WHERE e.family = '{family}'
  UNION DISTINCT
  SELECT account_id, family, report_date FROM {ds}.collection_ledger WHERE family = '{family}'
),
days AS (
  SELECT k.account_id, k.family, k.report_date, l.* EXCEPT (account_id, family, report_date),
    CAST(NULL AS DATE) AS last_stored,
    l.pulled_at IS NOT NULL AS is_held, l.row_count > 0 OR l.control_impressions > 0 AS has_delivery
  FROM known AS k
  LEFT JOIN {ds}.collection_ledger AS l
    ON l.account_id = k.account_id AND l.family = k.family AND l.report_date = k.report_date
),
judged AS (
{judged_days}
)
SELECT account_id, report_date, status, currency, status = 'empty' OR (is_held AND row_count = 0) AS has_no_rows
FROM judged WHERE is_expected OR is_held
