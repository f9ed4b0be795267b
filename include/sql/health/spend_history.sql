-- Some accounts' spend at Meta and in the warehouse, as earlier checks found it, newest first.
SELECT account_id, checked_on, SUM(spend) AS spend, SUM(warehouse_spend) AS warehouse_spend
FROM {ds}.spend_reference WHERE checked_on >= @since AND account_id IN UNNEST(@accounts)
GROUP BY account_id, checked_on
ORDER BY checked_on DESC
