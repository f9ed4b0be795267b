-- What a report's table adds up to now, for each account and day.
SELECT account_id, '{family}' AS family, date_start AS report_date, COUNT(*) AS row_count,
  SUM(spend) AS spend, SUM(impressions) AS impressions, SUM(clicks) AS clicks
FROM {table} AS t WHERE date_start BETWEEN @since AND @until AND account_id IN UNNEST(@accounts)
GROUP BY account_id, date_start
