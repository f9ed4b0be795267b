"""`meta-ads run`: one of the real DAGs, in a private Airflow."""

from collections.abc import Mapping
from datetime import datetime
from importlib import metadata
from typing import Any

from meta_ads_provider.cli.connections import TOKEN_VARIABLE
from meta_ads_provider.cli.terminal import one_line, say, short, working
from meta_ads_provider.cli.workspace import Workspace, make_home
from meta_ads_provider.errors import ConfigError
from meta_ads_provider.local_airflow.instance import LocalAirflow
from meta_ads_provider.local_airflow.results import UNMAPPED, DagRun, TaskState
from meta_ads_provider.phrases import count

DAG_SOURCE = '''"""The meta-ads command writes this file again for every run."""

from meta_ads_provider import dags
from meta_ads_provider.config import load_config

config = load_config()
globals().update({name: getattr(dags, name)(config) for name in dags.__all__})
'''
RETRY_SECONDS = 5
"""Replaces the DAG's retry delay of minutes, because a person is waiting at the terminal."""
_STATE_LABELS = {
    "success": ("done", "green"),
    "failed": ("FAILED", "red"),
    "up_for_retry": ("will retry", "yellow"),
    "deferred": ("waiting", "yellow"),
}


def _airflow_version() -> str:
    try:
        return metadata.version("apache-airflow")
    except metadata.PackageNotFoundError:  # Airflow 3 also runs without the package of that name.
        return metadata.version("apache-airflow-core")


def private_airflow(workspace: Workspace, *, asks_meta: bool = True) -> LocalAirflow:
    """Refuses an old Airflow, or a wrong home or connection, before Airflow starts."""
    if tuple(map(int, (installed := _airflow_version()).split(".")[:2])) < (3, 2):
        raise ConfigError(
            f"This command runs DAGs in an Airflow of its own, which needs Airflow 3.2 or later, and {installed} is "
            "installed; trigger the DAG in your Airflow, or install the provider in a new environment"
        )
    if not workspace.is_private:
        raise ConfigError(
            f"--home: {workspace.home} belongs to another Airflow, which this command would disturb; "
            "trigger the DAG there, or name a new folder"
        )
    for conn_id in workspace.config.connections if asks_meta else ():
        workspace.credentials(conn_id)
    make_home(workspace.home)
    return LocalAirflow.with_dag_source(workspace.home, DAG_SOURCE, workspace.environment())


def execute(
    airflow: LocalAirflow,
    dag_id: str,
    conf: Mapping[str, Any] | None = None,
    *,
    logical_date: datetime | None = None,
    brief: bool = False,
) -> DagRun:
    """Run it under a spinner. Unless `brief`, each task leaves a line."""
    first_time = "" if airflow.database.path.exists() else " and creating its database"
    with working(f"Starting Airflow{first_time}") as show:

        def report(task: TaskState) -> None:
            if task.state in ("running", "deferred"):
                show(f"{task.name}{' is waiting for Meta' if task.state == 'deferred' else ''}")
            if task.state in _STATE_LABELS and not brief:
                word, style = _STATE_LABELS[task.state]
                say(one_line(f"  {word:<11}", style) + one_line(task.name, "not bold default"), err=True)

        return airflow.run_dag(
            dag_id, conf=conf, logical_date=logical_date, retry_delay=RETRY_SECONDS, on_progress=report
        )


def causes(run: DagRun) -> list[str]:
    """Why the run failed.

    The first unmapped task that failed reports the extracts' errors too, and later failures only follow from it.
    """
    failed = [task for task in run.tasks if task.state == "failed"]
    first_unmapped = [task for task in failed if task.map_index == UNMAPPED][:1]
    root_causes = [task for task in failed if task.task_id == "check_token"] + first_unmapped
    return [
        task.error if task.task_id == "verdict" and task.error else f"{task.name}: {task.error or 'see the log'}"
        for task in root_causes or failed
    ]


def run_and_report(
    workspace: Workspace, name: str, conf: Mapping[str, Any] | None = None, *, asks_meta: bool = True
) -> bool:
    """Run the DAG `<prefix>_<name>`. True if it succeeded."""
    airflow, dag_id = private_airflow(workspace, asks_meta=asks_meta), f"{workspace.config.prefix}_{name}"
    config = short(workspace.config.file) if workspace.config.file else "the default config"
    say(f"Running {dag_id} with {config}. Airflow logs to {short(workspace.home / 'logs')}", err=True)
    run = execute(airflow, dag_id, conf)
    # There is no scheduler to start a backfill's next run, so this loop starts it.
    while run.states.get("next_slice") == "success":
        progress = airflow.xcom(run, "progress")
        say(f"Left: {count(progress['left'], 'account-day')}, in {count(progress['slices_left'], 'slice')}", err=True)
        run = execute(airflow, dag_id, progress)
    succeeded = run.state == "success"
    say(f"\n{dag_id} {'succeeded' if succeeded else 'failed'}.", "bold green" if succeeded else "bold red")
    if name == "monitor":
        _say_findings(airflow, run)
    else:
        _say_result(workspace, airflow, run)
    if run.log_file:
        say(f"Log:  {short(run.log_file)}")
    return succeeded


def _say_result(workspace: Workspace, airflow: LocalAirflow, run: DagRun) -> None:
    for line in "\n".join(causes(run)).splitlines():
        say(line)
    if run.states.get("verdict") == "success":
        _say_summary(airflow.xcom(run, "verdict"))
    if run.states.get("pending") == "skipped":
        say("Nothing was pending.")
    if run.states.get("rebuild") == "success":
        say(f"Rebuilt {count(airflow.xcom(run, 'rebuild')['account_days'], 'account-day')}.")
    if workspace.connection and run.states.get(f"check_token[{workspace.connection.conn_id}]") == "failed":
        say(f"That connection's token comes from {TOKEN_VARIABLE}. `meta-ads doctor` checks it.")
    if run.states.get("merge") == "success" and run.state != "success":
        say("`meta-ads status` shows every day.")
    if "success" in (run.states.get("merge"), run.states.get("load")):
        say(f"Data: {workspace.warehouse_name}")


def _say_findings(airflow: LocalAirflow, run: DagRun) -> None:
    if run.state == "success":
        findings = "\n".join(airflow.xcom(run, "verdict")["warnings"]) or "No check found anything."
    else:
        findings = run.task("verdict").error or "See the log."
    for line in findings.splitlines():
        say(line)


def _say_summary(result: Mapping[str, Any] | None) -> None:
    if result and "left" in result:  # A backfill's verdict knows only of its last slice.
        say("No older day is due any more. The newest days are left to the daily run.")
    elif result:
        for line in (*result.get("scopes", "").splitlines(), *result.get("summary", "").splitlines()):
            say(line)
