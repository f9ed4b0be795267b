"""Everything public that the product offers today, as lines of surface.txt."""

import json
import os
import pkgutil
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import get_args
from unittest.mock import patch

import duckdb
import requests
import typer
from pydantic import BaseModel
from typer.testing import CliRunner

from meta_ads_provider import dags
from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.config.custom_report import CustomReport
from meta_ads_provider.config.entities import OPT_IN
from meta_ads_provider.families.builtin import BUILTIN_REPORTS
from meta_ads_provider.models.dashboards import keep_views
from meta_ads_provider.sandbox import Sandbox, World
from meta_ads_provider.sandbox.faults.kinds import KINDS
from meta_ads_provider.ui.app import app as page
from tests.release.inventory_python import PACKAGE, python_lines
from tests.release.stored import RELEASES
from tests.release.surface import REQUIRED, line
from tests.support.pipeline import TOKEN, DuckDBEngine, Pipeline

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EVERYTHING_COLLECTED = {"reports": list(BUILTIN_REPORTS), "entities": [family.name for family in OPT_IN]}
"""The config under which every table exists. Add to it whatever is opt-in."""
_KEYED_BY_DATA = ("counts", "days")


def public_surface(scratch):
    command = pkgutil.resolve_name(PROJECT["scripts"]["meta-ads"])
    status, variables_read = _run_status(command, scratch)
    return sorted(
        {
            *python_lines(),
            "config",
            *_config("config", MetaAdsConfig),
            "config reports[]",
            *_config("config reports[]", CustomReport),
            *(f"report {name}" for name in BUILTIN_REPORTS),
            *_command("command meta-ads", typer.main.get_command(command)),
            *_variables(variables_read),
            *_json_keys("status-json", status),
            *_dags(),
            *_page_routes(),
            *_connections(),
            *_sandbox(),
            *_tables(scratch),
            *(f"extra {name}" for name in PROJECT["optional-dependencies"] if name != "dev"),
        }
    )


def _default(value):
    """A report stands for its name."""
    return f"default {json.dumps(value, default=lambda report: report.name)}"


def _config(item, section):
    for name, field in section.model_fields.items():
        if field.is_required():
            yield line(f"{item} {name}", [REQUIRED])
        elif isinstance(default := field.get_default(call_default_factory=True), BaseModel):
            yield line(f"{item} {name}", [_default(default.type)] if hasattr(default, "type") else [])
        else:
            yield line(f"{item} {name}", [_default(default)])
        for inner in _sections(field.annotation):
            if kind := inner.model_fields.get("type"):
                yield f"{item} {name}[{kind.default}]"
                yield from _config(f"{item} {name}[{kind.default}]", inner)
            else:
                yield from _config(f"{item} {name}", inner)


def _sections(annotation):
    if arguments := get_args(annotation):
        return [section for argument in arguments for section in _sections(argument)]
    return [annotation] if isinstance(annotation, type) and issubclass(annotation, BaseModel) else []


def _command(item, command):
    yield item
    positions = [param for param in command.params if param.param_type_name == "argument"]
    for param in command.params:
        facts = [REQUIRED if param.required else _default(param.default)]
        if param in positions:
            yield line(f"{item} <{positions.index(param) + 1}>", facts)
            continue
        facts += ["flag" if param.is_flag else "takes a value"]
        facts += ["repeatable"] if param.multiple else []
        facts += [f"or ${param.envvar}"] if param.envvar else []
        first, *others = [*param.opts, *param.secondary_opts]
        yield line(f"{item} {first}", [*facts, *(f"or {name}" for name in others)])
    for name, child in getattr(command, "commands", {}).items():
        yield from _command(f"{item} {name}", child)


def _run_status(command, scratch):
    """Its answer on a warehouse with a gap, and the variables that it looked up, since some names are composed."""
    release = RELEASES[0]
    (folder := scratch / "released").mkdir()
    pipeline = Pipeline(folder, DuckDBEngine(folder))
    release.restore(pipeline, rows=None)
    with pipeline.runtime.warehouse():
        pass  # A session migrates the warehouse, which `status` does not.
    warehouse = pipeline.engine.settings
    config = scratch / "meta_ads.yaml"
    config.write_text(json.dumps(release.scenario.SETTINGS | {"warehouse": warehouse}, default=str), encoding="utf-8")
    arguments = ["status", "--json", "--config", str(config), "--home", str(scratch / "home")]
    environment = type(os.environ)
    with patch.object(environment, "__getitem__", autospec=True, side_effect=environment.__getitem__) as look_up:
        result = CliRunner().invoke(command, arguments, env={"META_ADS_ACCESS_TOKEN": TOKEN}, catch_exceptions=False)
    return json.loads(result.stdout), {call.args[1] for call in look_up.call_args_list}


def _variables(looked_up):
    files = [*PACKAGE.rglob("*.py"), ROOT / "dbt/profiles.yml", *(ROOT / "dbt/models").rglob("*.yml")]
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    names = {*looked_up, *re.findall(r"""["'](META_ADS_[A-Z_]+)["']""", source)}
    return [f"variable {name}" for name in names if name.startswith("META_ADS_")]


def _json_keys(item, value):
    if isinstance(value, list):
        for element in value:
            yield from _json_keys(f"{item}[]", element)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield f"{item} {key}"
            if key not in _KEYED_BY_DATA:
                yield from _json_keys(f"{item} {key}", inner)


def _dags():
    for factory in dags.__all__:
        dag = getattr(dags, factory)(MetaAdsConfig())
        item = f"dag {dag.dag_id}"
        yield line(item, [f"from {factory}"])
        for asset in getattr(getattr(dag.timetable, "asset_condition", None), "objects", ()):
            yield f"{item} runs-on.{asset.name}"
        for task in dag.tasks:
            yield f"{item} task.{task.task_id}"
            for asset in task.outlets:
                yield f"asset {asset.name}"
                yield f"{item} task.{task.task_id} emits.{asset.name}"
        for name in dag.params:
            param = dag.params.get_param(name)
            kinds = param.schema["type"]
            types = [f"takes {kind}" for kind in ([kinds] if isinstance(kinds, str) else kinds)]
            has_default = isinstance(param.value, bool | int | float | str | list | dict | None)
            yield line(f"{item} param.{name}", [*types, _default(param.value) if has_default else REQUIRED])


def _page_routes():
    (plugin,) = map(pkgutil.resolve_name, PROJECT["entry-points"]["airflow.plugins"].values())
    (mount,) = plugin.fastapi_apps
    for view in plugin.external_views:
        yield f"route view {view['url_route']}"
    for path, methods in page.openapi()["paths"].items():
        for method, operation in methods.items():
            item = f"route {method.upper()} {mount['url_prefix']}{path}"
            yield item
            for param in operation.get("parameters", ()):
                if param["in"] == "query":
                    yield line(f"{item} {param['name']}", [REQUIRED] if param["required"] else [])


def _connections():
    provider = pkgutil.resolve_name(PROJECT["entry-points"]["apache_airflow_provider"]["provider_info"])()
    for connection in provider["connection-types"]:
        item = f"connection {connection['connection-type']}"
        yield item
        yield from (f"{item} extra.{name}" for name in connection["conn-fields"])


def _sandbox():
    for kind, details in KINDS.items():
        yield f"fault {kind}"
        for name, default in details.items():
            yield line(f"fault {kind} {name}", [REQUIRED if type(default) is object else _default(default)])

    usage = subprocess.check_output([sys.executable, "-m", f"{PACKAGE.name}.sandbox", "--help"], cwd=ROOT, text=True)
    yield from (f"command python -m {PACKAGE.name}.sandbox {option}" for option in re.findall(r"\[(--[\w-]+)", usage))

    # The control routes are in no table of the code, so the documented ones are tried.
    routes = set(re.findall(r"/_sandbox/\w+", (ROOT / "docs/reference/sandbox.md").read_text(encoding="utf-8")))
    with Sandbox(World()) as sandbox:
        for route in routes:
            for method in ("GET", "POST", "DELETE"):
                if requests.request(method, sandbox.url + route, timeout=30).status_code != 404:
                    yield f"route {method} {route}"


def _tables(scratch):
    """With DuckDB's names for the types, each of which stands for one of BigQuery's."""
    pipeline = Pipeline(scratch, DuckDBEngine(scratch))
    pipeline.configure(**EVERYTHING_COLLECTED)
    with pipeline.runtime.warehouse() as warehouse:
        keep_views(pipeline.runtime.config, warehouse, marks={})
    with duckdb.connect(pipeline.engine.settings["path"], read_only=True) as connection:
        query = "SELECT table_schema, table_name, column_name, data_type FROM information_schema.columns"
        for dataset, table, column, kind in connection.execute(query).fetchall():
            yield f"table {dataset}.{table}"
            yield line(f"table {dataset}.{table} {column}", [kind])
