-- The one place that gives a day its status. It reads the ledger's facts from the caller's CTE `days`.
SELECT * EXCEPT (status, reason, is_final, is_dropped, is_outdated, is_redefined, is_last_version, out_of_reach),
  CASE
    WHEN status IN ('complete', 'empty', 'unavailable') AND NOT is_outdated THEN status
    WHEN is_last_version THEN IF(has_delivery, 'complete', 'empty')
    WHEN out_of_reach IS NOT NULL THEN 'unavailable'
    WHEN is_outdated THEN 'stale'
    ELSE COALESCE(status, 'missing')
  END AS status,
  CASE
    WHEN status IN ('complete', 'empty', 'unavailable') AND NOT is_outdated THEN reason
    WHEN is_last_version THEN 'the last version pulled before the account could no longer be read'
    WHEN out_of_reach IS NOT NULL THEN CONCAT(out_of_reach, IF(is_held, '; an earlier version is stored', ''))
    WHEN is_outdated AND is_redefined THEN 'the definition of the report has changed'
    WHEN is_outdated THEN CONCAT('the period is stored only through ', CAST(partial_through AS STRING))
    WHEN status IS NULL THEN 'not tried yet'
    ELSE reason
  END AS reason,
  COALESCE(is_final, FALSE) AND NOT is_outdated AS is_final
FROM (
  SELECT d.*,
    COALESCE(d.report_date >= e.first_day AND d.report_date <= COALESCE(e.end_date, d.report_date), FALSE)
      AS is_expected,
    e.family IS NULL OR d.report_date > COALESCE(e.end_date, d.report_date) AS is_dropped,
    COALESCE(d.status IN ('complete', 'empty') AND (d.definition != e.definition OR d.partial_through < e.last_day), FALSE)
      AS is_outdated,
    d.definition != e.definition AS is_redefined,
    -- Nothing can be pulled again once a client has left, so the stored version stands, whatever failed afterwards.
    COALESCE(e.has_left AND d.is_held AND d.status != 'unavailable'
      AND COALESCE(d.partial_through >= e.last_day, TRUE), FALSE) AS is_last_version,
    CASE
      WHEN d.report_date < e.available_from THEN e.unavailable_reason
      WHEN e.period = 'snapshot' AND d.report_date < d.last_stored THEN 'a later snapshot takes its place'
      WHEN e.has_left THEN 'the account could no longer be read'
    END AS out_of_reach
  FROM days AS d
  LEFT JOIN {ds}.expectations AS e ON e.account_id = d.account_id AND e.family = d.family
) AS facts
-- A failure holds no data, and stops counting once the config no longer asks for the day.
WHERE NOT (is_dropped AND COALESCE(status, '') = 'failed')
