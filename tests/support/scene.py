"""What a DAG run works on: a sandbox, a config, connections and a warehouse, all on the real clock."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from meta_ads_provider.clock import Clock
from tests.support.pipeline import DuckDBEngine, Pipeline

FAR_OFF = {"version_end_dates": {"v27.0": "2999-01-01"}}
"""Settings for `monitor`, so that it never finds the API version near its end on the real clock."""


def zone_at_noon():
    """A time zone in which it is about noon on the real clock, so that no test sees the day change."""
    return f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"


class Scene(Pipeline):
    """Everything that `Pipeline` offers works here too, so `run()` fills the warehouse without Airflow.

    Nothing is scheduled or retried unless a test configures it. `tokens` gives the `meta_ads` connections;
    `connection_fields` changes their fields, or adds connections of other types.
    """

    def __init__(self, folder, **sandbox_options):
        super().__init__(folder, DuckDBEngine(folder), **sandbox_options)
        self.clock = Clock()
        self.world.clock = self.clock.now
        self.timezone = zone_at_noon()
        self.today = datetime.now(ZoneInfo(self.timezone)).date()
        self.connection_fields = {}
        self.configure(
            start_date=self.ago(3),
            staging=self.staging.root,
            schedules={"daily": None, "lookback": None, "monitor": None},
            task_retries=0,
            max_backoff_seconds=0,
        )

    def ago(self, days):
        return self.today - timedelta(days=days)

    def account(self, account_id="101", **options):
        return super().account(account_id, **{"timezone": self.timezone, **options})

    def truth(self, account, since=None, until=None):
        return super().truth(account, since or self.ago(3), until or self.ago(1))

    def window(self, status):
        """What `statuses` gives when the three newest days all have this one."""
        return {self.ago(days): status for days in (1, 2, 3)}

    @property
    def config(self):
        return {"connections": list(self.tokens), **self.settings}

    @property
    def connections(self):
        ours = {
            conn_id: {"conn_type": "meta_ads", "host": self.sandbox.url, "password": token}
            for conn_id, token in self.tokens.items()
        }
        return ours | {conn_id: ours.get(conn_id, {}) | fields for conn_id, fields in self.connection_fields.items()}

    def write_config(self, path=None):
        path = path or self.folder / "meta_ads.yaml"
        path.write_text(json.dumps(self.config, default=str), encoding="utf-8")
        return path


@pytest.fixture
def scene(tmp_path):
    scene = Scene(tmp_path)
    with scene.sandbox:
        yield scene
