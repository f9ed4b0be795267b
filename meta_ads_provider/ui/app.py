"""The page's routes. All of them only read, and all need the right to read the daily DAG."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic_core import to_json

from meta_ads_provider.airflow_compat import conf
from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.config.file import CONFIG_NAME, CONFIG_VARIABLE
from meta_ads_provider.config.recovery import RecoveryRequest
from meta_ads_provider.config.scope_list import count_account_days, newest_lines, parse_scopes, split_lines
from meta_ads_provider.errors import ConfigError, MetaAdsError
from meta_ads_provider.health.overview import read_activity, read_grid, read_totals
from meta_ads_provider.hooks.runtime import airflow_config
from meta_ads_provider.runtime import Runtime, data_folder
from meta_ads_provider.ui.plugin import PREFIX
from meta_ads_provider.ui.reading import read_with_timeout
from meta_ads_provider.warehouse.engines import NoWarehouseError, locate_warehouse

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_FILES = {file.name: file for file in Path(__file__).with_name("static").iterdir() if file.suffix in _TYPES}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

Day = Annotated[date, Query(ge=date(2000, 1, 1))]


def _prefix() -> str:
    # A wrong config gives no prefix, so the right to read the default DAG decides who may see the error.
    with suppress(ConfigError):
        return airflow_config().prefix
    return MetaAdsConfig().prefix


def _may_read(request: Request, user: GetUserDep) -> None:
    requires_access_dag("GET", param_dag_id=f"{_prefix()}_daily")(request, user)


def _may_recover(request: Request, user: GetUserDep) -> bool:
    """The check that Airflow's API makes when the form is sent."""
    try:
        requires_access_dag("POST", DagAccessEntity.RUN, f"{_prefix()}_recovery")(request, user)
    except HTTPException:
        return False
    return True


MayRecover = Annotated[bool, Depends(_may_recover)]

# The access check covers only routes. A static mount or FastAPI's generated docs would be public, so we have neither.
app = FastAPI(dependencies=[Depends(_may_read)], openapi_url=None)


@app.exception_handler(HTTPException)
async def send_to_login(request: Request, error: HTTPException) -> Response:
    """For a browser that opens the page without a login. Airflow answers 403 to a token that it cannot verify."""
    is_logged_out = error.status_code == 401 or error.detail == "Invalid JWT token"
    if is_logged_out and "text/html" in request.headers.get("accept", ""):
        root = request.scope["root_path"]
        back = urlencode({"next": f"{root}/?{request.url.query}".removesuffix("?")})
        return RedirectResponse(f"{root.removesuffix(PREFIX)}/api/v2/auth/login?{back}")
    return _json({"detail": error.detail}, 401 if is_logged_out else error.status_code)


@app.get("/")
def page() -> Response:
    return static("index.html")


@app.get("/static/{name}")
def static(name: str) -> Response:
    if name not in _FILES:
        raise HTTPException(404)
    return Response(_FILES[name].read_bytes(), media_type=_TYPES[_FILES[name].suffix], headers=_HEADERS)


@app.get("/api/coverage")
def coverage(may_recover: MayRecover, until: Day = date.max, client: str | None = None) -> Response:
    return _answer(lambda runtime: {**read_grid(runtime, until, client), "may_recover": may_recover}, client)


@app.get("/api/activity")
def activity(client: str | None = None) -> Response:
    return _answer(lambda runtime: read_activity(runtime, client), client)


@app.get("/api/totals")
def totals(account_id: str, until: Day) -> Response:
    return _answer(lambda runtime: read_totals(runtime, account_id, until))


@app.post("/api/fit")
def fit(params: dict[str, Any]) -> Response:
    """If the exact list is more than one recovery takes: the part that the form starts with, and a note on the rest."""
    try:
        most = airflow_config().recovery_max_account_days
        wanted = parse_scopes(split_lines(params.get("scopes")))
    except (ConfigError, ValueError) as error:
        return _json({"note": f"This cannot be triggered as it is: {error}"})
    if (size := count_account_days(wanted)) <= most:
        return _json({})
    note = (
        f"The list has the newest {most:,} of {size:,} account-days, the most that recovery_max_account_days allows. "
        "For the rest, recover again afterwards, or use the backfill."
    )
    return _json({"scopes": newest_lines(wanted, most), "note": note})


@app.post("/api/check")
def check(params: dict[str, Any], may_recover: MayRecover, client: str | None = None) -> Response:
    """What a recovery with these params covers of the client, whether the user may start it, and any refusal.

    The run gives its own refusal only after the form is gone, and knows nothing of the chosen client.
    """
    try:
        config = airflow_config()
        request = RecoveryRequest.checked(params, config)
        name = config.client_named(client) if client else None
    except ConfigError as error:
        return _json({"refusal": str(error), "accounts": [], "may_recover": may_recover})
    own = [id_ for id_ in request.account_ids if not name or config.client_of(id_) == name]
    others = [id_ for id_ in request.account_ids if id_ not in own]
    days = [scope.days for id_ in own for scope in request.wanted[id_]]
    return _json(
        {
            "refusal": f"Account {others[0]} is not one of {name}'s; take it out, or choose All clients"
            if others
            else None,
            "accounts": own,
            "is_shared": bool(others),
            "may_recover": may_recover,
            "first_day": min((each.first for each in days), default=None),
            "last_day": max((each.last for each in days), default=None),
        }
    )


def _answer(read: Callable[[Runtime], dict[str, Any]], client: str | None = None) -> Response:
    source: dict[str, Any] | None = None
    try:
        config = airflow_config()
        warehouse = locate_warehouse(config, data_folder()).address
        source = {"config": config.file, "warehouse": warehouse, "prefix": config.prefix}
        source["clients"] = sorted(config.clients, key=str.lower)
        try:
            source["client"] = None if client is None else config.client_named(client)
        except ConfigError as error:
            return _json({"source": source, "title": "The client is not known", "detail": str(error)}, 404)
        return _json({"source": source, **read_with_timeout(config, read)})
    except MetaAdsError as error:
        if isinstance(error, NoWarehouseError) and not config.file:
            return _json({"title": "No config was found", "detail": _where_the_config_goes()}, 503)
        titles = {ConfigError: "The config is wrong", NoWarehouseError: "There is no warehouse yet"}
        title = titles.get(type(error), "The warehouse cannot be read")
        return _json({"source": source, "title": title, "detail": str(error)}, 503)


def _where_the_config_goes() -> str:
    return (
        f"{CONFIG_VARIABLE} is not set on the API server, and there is no {CONFIG_NAME} in its DAGs folder, "
        f"{conf.get('core', 'dags_folder')}. Put the DAGs' config where the API server can read it, and set "
        f"{CONFIG_VARIABLE} to its path. If the DAGs have no config either, this page fills after their first run."
    )


def _json(body: dict[str, Any], status: int = 200) -> Response:
    return Response(to_json(body), status, _HEADERS, "application/json")
