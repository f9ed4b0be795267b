"""The config and the runtime inside Airflow, made from its settings and connections."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path

from meta_ads_provider.airflow_compat import DAG, Stats, conf
from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.config.file import find_config
from meta_ads_provider.errors import ConfigError
from meta_ads_provider.hooks.cloud import bigquery_connector, open_bucket
from meta_ads_provider.hooks.meta_ads import MetaAdsHook
from meta_ads_provider.runtime import Runtime, build_runtime, data_folder
from meta_ads_provider.warehouse.engines import locate_warehouse

log = logging.getLogger(__name__)


def airflow_config(dag: DAG | None = None) -> MetaAdsConfig:
    """The config of the coverage page, and of a task in `dag` that was given none."""
    dags_folder = Path(str(conf.get("core", "dags_folder"))).expanduser()
    return find_config(None, [Path(dag.folder)] if dag else [], dags_folder)


def airflow_runtime(config: MetaAdsConfig, *, read_only: bool = False) -> Runtime:
    """The coverage page asks for `read_only`. It is not a task."""
    if not read_only:
        without_file = "built in Python" if config.model_fields_set else "no file, so the defaults"
        log.info("Meta Ads config: %s", config.file or without_file)
        _refuse_defaults_on_remote_workers(config)
    bucket = partial(open_bucket, config)
    runtime = build_runtime(
        config, data_folder(), lambda id_: MetaAdsHook(id_).credentials, bigquery_connector, bucket, read_only
    )
    return replace(runtime, count=lambda name, amount: Stats.incr(f"{config.prefix}.{name}", amount))


def _refuse_defaults_on_remote_workers(config: MetaAdsConfig) -> None:
    executors = str(conf.get("core", "executor"))
    if all(name.strip().endswith(("LocalExecutor", "SequentialExecutor")) for name in executors.split(",")):
        return
    default_warehouse = locate_warehouse(config, data_folder()).is_default
    for key, is_default in (("staging", not config.staging), ("warehouse", default_warehouse)):
        if is_default:
            raise ConfigError(
                f"{key}: under {executors} this key must be set to something that every worker shares; "
                "the default is on one worker's disk, and would vanish with it"
            )
