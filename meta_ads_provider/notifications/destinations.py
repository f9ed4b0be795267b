"""Where alerts go. Each sender keeps an alert's text from being read as its own markup."""

import html
import json
from collections.abc import Callable, Sequence
from copy import copy
from datetime import datetime
from functools import partial
from typing import Any

from meta_ads_provider.airflow_compat import (
    AirflowNotFoundException,
    BaseHook,
    BaseNotifier,
    Context,
    call_notifier,
    mask_secret,
)
from meta_ads_provider.alerts.alert import Alert
from meta_ads_provider.alerts.for_clients import ClientDestination
from meta_ads_provider.alerts.sender import Destinations
from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.digests import digest
from meta_ads_provider.errors import ConfigError
from meta_ads_provider.parsing import split_list

_TIMEOUT_SECONDS = 20
_SHORTEST_SECRET = 16


def destinations(conn_ids: Sequence[str], notifiers: Sequence[BaseNotifier], context: Context) -> Destinations:
    found: dict[str, Callable[[Alert], None]] = {f"connection {id_}": partial(_send, id_) for id_ in conn_ids}
    for notifier in notifiers:
        name = _name_of(notifier)
        while name in found:  # Two notifiers can differ in a setting that is not part of their name.
            name += "+"
        found[name] = partial(_notify, notifier, context)
    return found


def client_destinations(config: MetaAdsConfig) -> Destinations:
    return {
        f"connection {id_} of client {name}": ClientDestination(name, frozenset(client.accounts), partial(_send, id_))
        for name, client in config.clients.items()
        for id_ in client.alert_connections
    }


def describe_connection(conn_id: str) -> str:
    """Raise unless alerts could be sent through it. Nothing is sent."""
    return _sender(conn_id)[0]


def _send(conn_id: str, alert: Alert) -> None:
    _sender(conn_id)[1](alert)


def _sender(conn_id: str) -> tuple[str, Callable[[Alert], None]]:
    try:
        connection = BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        raise ConfigError(f"Airflow has no connection {conn_id!r}; create it, or correct `alert_connections`") from None
    if connection.conn_type == "slackwebhook":
        try:
            from airflow.providers.slack.hooks.slack_webhook import SlackWebhookHook
        except ImportError:
            raise ConfigError("Slack needs its provider; run: pip install 'airflow-provider-meta-ads[slack]'") from None
        return "Slack", partial(_to_slack, SlackWebhookHook(slack_webhook_conn_id=conn_id, timeout=_TIMEOUT_SECONDS))
    if connection.conn_type == "smtp":
        extra = connection.extra_dejson
        if not (recipients := split_list(extra.get("to"))) or not extra.get("from_email"):
            raise ConfigError(
                f"Connection {conn_id!r} names no sender or no recipients; give it the extra "
                '{"from_email": "airflow@example.com", "to": "team@example.com"}'
            )
        return f"email to {', '.join(recipients)}", partial(_to_email, conn_id, recipients)
    if connection.conn_type in ("http", "https"):
        if not connection.host:
            raise ConfigError(f"Connection {conn_id!r} has no host; put the receiver's URL there")
        # A webhook's path is often its secret, and the HTTP client's errors quote it.
        path = connection.host.split("://")[-1].partition("/")[2]
        if len(path) >= _SHORTEST_SECRET:
            mask_secret(path)
        return "JSON over HTTP", partial(_to_http, conn_id)
    raise ConfigError(f"Connection {conn_id!r} has the type {connection.conn_type!r}; use slackwebhook, smtp or http")


def _to_slack(hook: Any, alert: Alert) -> None:
    hook.send(text=_escaped(alert.text), mrkdwn=False, unfurl_links=False, unfurl_media=False)


def _to_email(conn_id: str, recipients: list[str], alert: Alert) -> None:
    from airflow.providers.smtp.hooks.smtp import SmtpHook

    link = f'<p><a href="{html.escape(alert.run_url)}">Open the run</a></p>' if alert.run_url else ""
    body = f'<div style="white-space: pre-wrap">{_escaped(alert.text)}</div>{link}'
    with SmtpHook(conn_id) as hook:
        hook.send_email_smtp(to=recipients, subject=alert.title, html_content=body)


def _to_http(conn_id: str, alert: Alert) -> None:
    from airflow.providers.http.hooks.http import HttpHook

    options = {"timeout": _TIMEOUT_SECONDS, "allow_redirects": False}
    response = HttpHook("POST", conn_id).run(json=_columns(alert), extra_options=options)
    if response.status_code >= 300:
        # Following a redirect would turn the POST into a GET, and lose the alert.
        raise ConfigError(f"Connection {conn_id!r} answers {response.status_code}; give it the receiver's final URL")


def _notify(notifier: BaseNotifier, context: Context, alert: Alert) -> None:
    """The text is a value in the context, so it is never rendered. Rendering changes a notifier, hence the copy."""
    texts = {"title": alert.title, "text": alert.text, "message": alert.message}
    shown = {**_columns(alert), **{name: _escaped(text) for name, text in texts.items()}, "raw_text": alert.text}
    call_notifier(copy(notifier), {**context, "alert": shown})


def _columns(alert: Alert) -> dict[str, Any]:
    return {name: value.isoformat() if isinstance(value, datetime) else value for name, value in alert.row().items()}


def _escaped(text: str) -> str:
    """Slack and HTML both ask for exactly these three: &, < and >."""
    return html.escape(text, quote=False)


def _name_of(notifier: BaseNotifier) -> str:
    """Equal notifiers of different DAGs are one destination."""
    settings = {name: value for name, value in vars(notifier).items() if not name.startswith("_")}
    text = json.dumps(settings, default=lambda value: type(value).__name__, skipkeys=True)
    return f"{type(notifier).__name__} {digest(text)[:8]}"
