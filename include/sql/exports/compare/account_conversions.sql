-- By how much an account's own conversions exceed those of its ads, on the days that were accepted with a difference.
-- It also says whether a difference in clicks was accepted.
WITH accepted AS (
  SELECT account_id, report_date AS day, REGEXP_REPLACE(metric, '^[a-z_]+:', '') AS action_type,
    IF(metric LIKE 'actions:%', meta_total - rows_total, NULL) AS value,
    IF(metric LIKE 'action_values:%', meta_total - rows_total, NULL) AS action_value
  FROM {ds}.accepted_differences
  WHERE family = @family AND report_date BETWEEN @since AND @until
),
amounts AS (
  SELECT account_id, day, action_type, value, action_value, FALSE AS is_of_ads FROM accepted
  UNION ALL
  SELECT account_id, day, action_type, value, action_value, TRUE
  FROM ({actions}) AS a
  JOIN (SELECT DISTINCT account_id, day FROM accepted) AS d USING (account_id, day)
  WHERE day BETWEEN @since AND @until
)
SELECT account_id, day, LOGICAL_OR(action_type = 'clicks') AS accepts_clicks, {excesses}
FROM amounts
WHERE action_type IN UNNEST(@action_types) OR action_type = 'clicks'
GROUP BY account_id, day
HAVING LOGICAL_OR(NOT is_of_ads)
