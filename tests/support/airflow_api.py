"""The rest of Airflow's REST API, with which tests and benchmarks start runs and look into them."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import quote

from meta_ads_provider.local_airflow.api import AirflowApi
from meta_ads_provider.local_airflow.results import DagRun, TaskState


@dataclass(frozen=True)
class AssetEvent:
    """An update that a task announced for the asset of this name."""

    asset: str
    task_id: str
    extra: dict[str, Any]


@dataclass(frozen=True)
class RunWithEvents(DagRun):
    asset_events: tuple[AssetEvent, ...] = ()


@contextmanager
def with_runs(api):
    """A `RunsApi` that is logged in to the same Airflow as `api`."""
    with closing(RunsApi(api.url, api.password, api._check_alive)) as runs:
        runs.connect(timeout=60)
        yield runs


class RunsApi(AirflowApi):
    def trigger(
        self, dag_id: str, conf: Mapping[str, Any] | None = None, logical_date: datetime | None = None
    ) -> DagRun:
        """Unpause the DAG and queue a run."""
        self.unpause(dag_id)
        body = {"conf": dict(conf or {}), "logical_date": logical_date and logical_date.isoformat()}
        return self.run(dag_id, self.request("POST", f"/dags/{dag_id}/dagRuns", json=body)["dag_run_id"])

    def run_ids(self, dag_id: str) -> list[str]:
        """The DAG's runs, oldest first."""
        return [run["dag_run_id"] for run in self._list(f"/dags/{dag_id}/dagRuns", "dag_runs", order_by="id")]

    def run(self, dag_id: str, run_id: str) -> DagRun:
        """The run as it stands now."""
        path = _run_path(dag_id, run_id)
        state = self.request("GET", path)["state"]
        tasks = tuple(
            TaskState(t["task_id"], t["map_index"], t["rendered_map_index"], t["state"], t["try_number"])
            for t in self._list(f"{path}/taskInstances", "task_instances", order_by="id")
        )
        events = self._list("/assets/events", "asset_events", source_dag_id=dag_id, source_run_id=run_id)
        emitted = tuple(AssetEvent(e["name"], e["source_task_id"], e["extra"]) for e in events)
        return RunWithEvents(dag_id, run_id, state, tasks, asset_events=emitted)

    def wait(self, run: DagRun, timeout: float = 300) -> DagRun:
        """Wait for the run to succeed or fail."""
        path = _run_path(run.dag_id, run.run_id)
        self.wait_until(
            lambda: self.request("GET", path)["state"] in {"success", "failed"},
            f"the run {run.run_id} of {run.dag_id} to end",
            timeout,
        )
        return self.run(run.dag_id, run.run_id)

    def clear(self, run: DagRun, *names: str) -> None:
        """Clear these task instances and all that follows them, which queues the run again."""
        chosen = [run.task(name) for name in names]
        body = {
            "dag_run_id": run.run_id,
            "task_ids": [[t.task_id, t.map_index] if t.map_index >= 0 else t.task_id for t in chosen],
            "include_downstream": True,
            "only_failed": False,
            "dry_run": False,
        }
        self.request("POST", f"/dags/{run.dag_id}/clearTaskInstances", json=body)

    def log(self, run: DagRun, name: str, try_number: int | None = None) -> list[dict[str, Any]]:
        """The log records of one try, by default the last. Each has its message under `event`."""
        task = run.task(name)
        path = f"{_task_path(run, task)}/logs/{try_number or task.try_number}"
        params = {"map_index": task.map_index, "full_content": True}
        return list(self.request("GET", path, params=params)["content"])

    def xcom(self, run: DagRun, name: str, key: str = "return_value") -> Any:
        """A value that the task pushed."""
        task = run.task(name)
        path = f"{_task_path(run, task)}/xcomEntries/{quote(key, safe='')}"
        return self.request("GET", path, params={"map_index": task.map_index})["value"]

    def xcom_keys(self, run: DagRun, name: str) -> list[str]:
        return [entry["key"] for entry in self._list(f"{_task_path(run, run.task(name))}/xcomEntries", "xcom_entries")]

    def _list(self, path: str, key: str, **params: str) -> Iterator[Any]:
        offset = 0
        while page := self.request("GET", path, params={**params, "limit": 100, "offset": offset})[key]:
            yield from page
            offset += len(page)


def _run_path(dag_id: str, run_id: str) -> str:
    return f"/dags/{dag_id}/dagRuns/{quote(run_id, safe='')}"


def _task_path(run: DagRun, task: TaskState) -> str:
    return f"{_run_path(run.dag_id, run.run_id)}/taskInstances/{task.task_id}"
