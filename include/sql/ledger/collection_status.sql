-- The view of every day that is expected or was tried, with its status.
WITH expected AS (
  SELECT e.account_id, e.family, CAST(day AS DATE) AS report_date
  FROM {ds}.expectations AS e
  CROSS JOIN UNNEST(GENERATE_DATE_ARRAY(e.first_day, e.last_day)) AS day
  -- A week is expected on its Monday, as 1970-01-05 was one, and a month on its first day.
  WHERE (e.period = 'day' OR (e.period = 'month' AND EXTRACT(DAY FROM day) = 1)
    OR (e.period = 'week' AND MOD(DATE_DIFF(CAST(day AS DATE), DATE '1970-01-05', DAY), 7) = 0))
),
known AS (
  SELECT account_id, family, report_date FROM expected
  UNION DISTINCT
  SELECT account_id, family, report_date FROM {ds}.collection_ledger
),
newest AS (
  SELECT account_id, family, MAX(report_date) AS last_stored
  FROM {ds}.collection_ledger WHERE pulled_at IS NOT NULL
  GROUP BY account_id, family
),
days AS (
  SELECT k.account_id, k.family, k.report_date, l.* EXCEPT (account_id, family, report_date), n.last_stored,
    l.pulled_at IS NOT NULL AS is_held, l.row_count > 0 OR l.control_impressions > 0 AS has_delivery
  FROM known AS k
  LEFT JOIN {ds}.collection_ledger AS l
    ON l.account_id = k.account_id AND l.family = k.family AND l.report_date = k.report_date
  LEFT JOIN newest AS n ON n.account_id = k.account_id AND n.family = k.family
),
judged AS (
{judged_days}
)
SELECT account_id, family, report_date, status, reason, is_final,
  is_expected, pulled_at, attempted_at, dag_id, run_id, COALESCE(failures, 0) AS failures, failing_since,
  row_count, spend, impressions, clicks, control_spend, control_impressions, control_clicks, currency,
  reconciled, fingerprint, definition, batch_id, api_version, new_keys, absent_fields, partial_through
FROM judged
