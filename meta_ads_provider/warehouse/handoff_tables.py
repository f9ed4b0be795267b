"""The tables that say how far each consumer has rebuilt, and which recoveries wait for it."""

from meta_ads_provider.families.tables import ACCOUNT_ID, Column, Table

CONSUMERS = Table(
    "consumers",
    "How far each consumer has rebuilt. `pending_invalidations` lists the rest.",
    (
        Column("consumer", "STRING", "Its name."),
        Column("acknowledged_through", "INT64", "The last `sequence` of `invalidations` that it has dealt with."),
        Column("acknowledged_at", "TIMESTAMP", "When it last moved on."),
    ),
    key=("consumer",),
)
RECOVERY_SCOPES = Table(
    "recovery_scopes",
    "Internal. Read `recovery_jobs`, which adds what consumers have acknowledged.",
    (
        Column("job_id", "STRING", "The id of the recovery's Airflow run."),
        ACCOUNT_ID,
        Column("family", "STRING", "The name of the report or entity."),
        Column("start_date", "DATE", "The first day of a range of days with one outcome."),
        Column("end_date", "DATE", "The last day of that range."),
        Column("status", "STRING", "claimed, failed, recovered, repaired, waived, skipped or unavailable."),
        Column("detail", "STRING", "Why the days were not recovered."),
        Column("reason", "STRING", "The reason given for the job."),
        Column("settings", "STRING", "Its dates, families and flags, as JSON text."),
        Column("consumers", "STRING", "Who must acknowledge, comma-separated."),
        Column("sequence", "INT64", "What they must acknowledge: the account's last change when the job ended."),
        Column("claimed_at", "TIMESTAMP", "When the job was planned."),
        Column("finished_at", "TIMESTAMP", "When its outcome was recorded."),
    ),
    key=("job_id", "account_id", "family", "start_date"),
)

HANDOFF = [CONSUMERS, RECOVERY_SCOPES]
