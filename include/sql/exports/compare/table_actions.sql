-- A table of actions as Fivetran stores it. It names no account, so that comes from the ad, as either side knows it.
-- The ad is looked for on all requested days, since it may have no row in the period that is being compared.
SELECT owners.account_id, CAST(t.`date` AS DATE) AS day, CAST(t.ad_id AS STRING) AS ad_id, '{list}' AS list,
  t.action_type, CAST(t.value AS NUMERIC) AS amount
FROM {table} AS t
LEFT JOIN (
  SELECT ad_id, MAX(known.account_id) AS account_id
  FROM (
    SELECT ad_id, account_id FROM ({ads}) AS a WHERE day BETWEEN @first_requested AND @last_requested
    UNION ALL
    SELECT ad_id, account_id FROM {ds}.ads
  ) AS known
  GROUP BY ad_id
) AS owners ON owners.ad_id = CAST(t.ad_id AS STRING)
WHERE t.action_type IN UNNEST(@action_types)
