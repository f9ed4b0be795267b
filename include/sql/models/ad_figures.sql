-- Each ad's figures by day, from some rows of a report and of its actions.
-- A new figure for dashboards is computed here, and declared in warehouse/reporting_tables.py. The stored tables, the
-- sums by campaign and account, and the view ad_performance_daily all take their columns from that declaration.
SELECT account_id, date_start, campaign_id, adset_id, ad_id, spend, impressions, clicks,
  inline_link_clicks AS link_clicks,
  IF(is_known, COALESCE(purchases, 0), NULL) AS purchases, IF(is_known, COALESCE(purchase_value, 0), NULL) AS purchase_value,
  IF(is_known, COALESCE(leads, 0), NULL) AS leads, IF(is_known, COALESCE(lead_value, 0), NULL) AS lead_value,
  result_indicator, result_count, currency, reporting_currency, agency_currency
FROM (
  SELECT i.account_id, i.date_start, i.campaign_id, i.adset_id, i.ad_id, i.spend, i.impressions, i.clicks,
    i.inline_link_clicks, a.purchases, a.purchase_value, a.leads, a.lead_value,
    {result_indicator} AS result_indicator, {result_count} AS result_count,
    i.currency, i.reporting_currency, i.agency_currency,
    -- A day that was pulled before the report asked for the window has no figure in it, which must not pass for 0.
    i.report_definition IS NOT NULL AND (
      i.conversion_window IS NULL OR COALESCE(l.definition = i.report_definition, TRUE)
      OR MAX(COALESCE(a.has_window, 0)) OVER (PARTITION BY i.account_id, i.date_start) = 1
    ) AS is_known
  FROM ({rows}) AS i
  -- One row for each ad and day, so that the join cannot multiply spend.
  LEFT JOIN (
    SELECT account_id, date_start, ad_id, MAX(IF(has_window, 1, 0)) AS has_window,
      {conversions}
    FROM ({actions}) AS i
    GROUP BY account_id, date_start, ad_id
  ) AS a ON a.account_id = i.account_id AND a.date_start = i.date_start AND a.ad_id = i.ad_id
  LEFT JOIN ({pulled}) AS l ON l.account_id = i.account_id AND l.report_date = i.date_start
) AS ads
