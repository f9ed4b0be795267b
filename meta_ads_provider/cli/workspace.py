"""Where a command finds its config, its connections and its data."""

from __future__ import annotations

import gc
import os
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from meta_ads_provider.cli.connections import TokenConnection, require_variable, token_connection, variable_of
from meta_ads_provider.cli.terminal import short
from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.config.file import CONFIG_VARIABLE, find_config
from meta_ads_provider.errors import ConfigError
from meta_ads_provider.graph.credentials import Credentials
from meta_ads_provider.runtime import Runtime, build_runtime, data_folder
from meta_ads_provider.warehouse.engines import WarehouseLocation, locate_warehouse

DEFAULT_HOME = Path(".meta-ads")
_OWN_DAG_FILE = "dags/local_dags.py"


def home_to_read(given: Path | None) -> Path:
    """The home of `meta-ads run` if it has been used here, else that of the user's own Airflow."""
    own_airflow = os.environ.get("AIRFLOW_HOME")
    if given or not own_airflow or (DEFAULT_HOME / _OWN_DAG_FILE).exists():
        return given or DEFAULT_HOME
    return Path(own_airflow)


def make_home(home: Path) -> None:
    if not home.exists():
        home.mkdir(parents=True)
        (home / ".gitignore").write_text("*\n")


@dataclass(frozen=True)
class Workspace:
    home: Path
    config: MetaAdsConfig
    connection: TokenConnection | None

    @classmethod
    def find(cls, home: Path | None, config_file: Path | None) -> Workspace:
        home = (home or DEFAULT_HOME).expanduser().resolve()
        if home.exists() and not home.is_dir():
            raise ConfigError(f"--home: {home} is a file; name a folder")
        config = find_config(config_file, [home / "dags", home, Path()], home / "dags", home)
        return cls(home, config, token_connection(config))

    @property
    def is_private(self) -> bool:
        """False for the home of an Airflow that the user runs."""
        in_use = any((self.home / name).exists() for name in ("airflow.cfg", "airflow.db", "dags"))
        return (self.home / _OWN_DAG_FILE).exists() or not in_use

    @property
    def location(self) -> WarehouseLocation:
        return locate_warehouse(self.config, data_folder(self.home))

    @property
    def warehouse_name(self) -> str:
        return self.location.name_prefix + short(Path(self.location.address))

    @property
    def heading(self) -> str:
        config = short(self.config.file) if self.config.file else "none, so the defaults"
        return f"Config:    {config}\nWarehouse: {self.warehouse_name}\n"

    def environment(self) -> dict[str, str]:
        """What a private Airflow needs beyond the variables that it inherits."""
        variables = {CONFIG_VARIABLE: str(self.config.file or "")}
        gcp_conn_id = self.location.gcp_conn_id
        if gcp_conn_id and variable_of(gcp_conn_id) not in os.environ:
            # An empty connection makes Google's hook use the application default credentials.
            variables[variable_of(gcp_conn_id)] = '{"conn_type": "google_cloud_platform"}'
        return variables | (self.connection.environment() if self.connection else {})

    def runtime(self, *, read_only: bool = False) -> Runtime:
        """The runtime of a task, except that Airflow, which takes seconds to import, is imported only if needed."""
        return build_runtime(
            self.config,
            data_folder(self.home),
            self.credentials,
            lambda settings: self._hooks().bigquery_connector(settings),
            lambda location: self._hooks().open_bucket(self.config, location),
            read_only,
        )

    def credentials(self, conn_id: str) -> Credentials:
        if self.connection and self.connection.conn_id == conn_id:
            return self.connection.credentials()
        if self.is_private:
            require_variable(self.config, conn_id)
        self._import_airflow()
        from meta_ads_provider.hooks import MetaAdsHook

        return MetaAdsHook(conn_id).credentials

    def alert_destination(self, conn_id: str) -> str:
        self._import_airflow()
        from meta_ads_provider.notifications.destinations import describe_connection

        return describe_connection(conn_id)

    def _hooks(self) -> ModuleType:
        self._import_airflow()
        return import_module("meta_ads_provider.hooks.cloud")

    def _import_airflow(self) -> None:
        """Airflow fixes its home and its log stream when it is first imported, so both are set before that."""
        if "airflow" in sys.modules:
            return
        make_home(self.home)
        if self.is_private:
            # Mark the home as ours, or the files that Airflow now creates would make it look like the user's own.
            (self.home / "dags").mkdir(exist_ok=True)
            (self.home / _OWN_DAG_FILE).touch()
            os.environ.update(self.environment())
        else:
            # Outside a task, Airflow looks for connections in its database only when told that it may.
            os.environ["_AIRFLOW_PROCESS_CONTEXT"] = "server"
        os.environ.update(AIRFLOW_HOME=str(self.home), AIRFLOW__LOGGING__LOGGING_LEVEL="ERROR")
        gc.set_threshold(100_000)  # Airflow's imports would otherwise spend much of their time collecting garbage.
        with redirect_stdout(sys.stderr):
            import_module("airflow")
