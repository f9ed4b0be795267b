import pytest
from airflow.providers.slack.notifications.slack_webhook import SlackWebhookNotifier
from airflow.sdk import DAG, BaseNotifier

from meta_ads_provider import dags
from meta_ads_provider.alerts.details import Detail
from meta_ads_provider.alerts.findings import Finding, Outcome
from meta_ads_provider.alerts.sender import Sender
from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.errors import ConfigError
from meta_ads_provider.health.doctor import check_destinations
from meta_ads_provider.notifications.callbacks import masked
from meta_ads_provider.notifications.destinations import describe_connection, destinations
from meta_ads_provider.operators import meta_ads_task_group
from tests.support.airflow import connection_env
from tests.support.receivers import HOSTILE

ESCAPED = "&lt;script&gt;alert(1)&lt;/script&gt; &lt;!channel&gt; {{ 7*7 }} Bcc: é"


@pytest.fixture
def connect(monkeypatch):
    def connect(**connections):
        for name, value in connection_env(connections).items():
            monkeypatch.setenv(name, value)

    return connect


def send(conn_ids=(), notifiers=(), causes=("first",)):
    details = [Detail(account_id="101", label=HOSTILE)]
    findings = [
        Finding(cause=cause, kind="coverage", severity="error", headline=f"{cause} {HOSTILE}", details=details)
        for cause in causes
    ]
    sender = Sender(destinations(conn_ids, notifiers, {"dag": DAG("own")}), "http://airflow/run")
    sender.announce_unrecorded(Outcome(findings=findings))
    return sender.failed


def test_a_name_stays_text_in_slack_and_in_an_email(connect, hook, mailbox):
    connect(slack={"conn_type": "slackwebhook", "password": hook.url}, mail=mailbox.connection)
    assert send(["slack", "mail"]) == []
    (body,), (mail,) = hook.bodies, mailbox.mails
    assert f"- 101 ({ESCAPED})" in body["text"]
    assert "<" not in body["text"]
    assert body["mrkdwn"] is False
    assert mail["Subject"] == "[Meta Ads] Error: first <script>alert(1)</script> <!channel> {{ 7*7 }} Bcc: é"
    assert "Bcc" not in mail
    assert f"- 101 ({ESCAPED})" in mail.get_body().get_content()
    assert mailbox.recipients == [["b@example.com", "c@example.com"]]


def test_a_notifier_renders_its_own_template_for_each_alert_and_not_the_alerts_text(connect, hook):
    connect(slack={"conn_type": "slackwebhook", "password": hook.url})
    notifier = SlackWebhookNotifier(slack_webhook_conn_id="slack", text="{{ dag.dag_id }} {{ alert.title }}")
    assert send(notifiers=[notifier], causes=["first", "second"]) == []
    assert [body["text"] for body in hook.bodies] == [
        f"own [Meta Ads] Error: {cause} {ESCAPED}" for cause in ("first", "second")
    ]


def test_notifiers_that_look_alike_each_get_the_alert():
    told = []

    class Own(BaseNotifier):
        def __init__(self, channel):
            super().__init__()
            self._channel = channel

        def notify(self, context):
            told.append(self._channel)

    send(notifiers=[Own("first"), Own("second")])
    assert sorted(told) == ["first", "second"]


def test_a_webhooks_path_is_masked_as_a_secret(connect, hook):
    connect(hook={"conn_type": "http", "host": f"{hook.url}/a-long-and-secret-key"})
    assert send(["hook"]) == []
    assert masked("Max retries exceeded with url: /hook/a-long-and-secret-key").endswith("url: /***")


@pytest.mark.parametrize("status", [302, 500])
def test_only_a_receivers_success_counts_as_delivered(connect, hook, status):
    connect(hook=hook.connection)
    hook.status = status
    assert send(["hook", "absent"]) == ["connection hook", "connection absent"]


def test_the_doctor_warns_of_no_destination_and_checks_those_that_are_set(connect, hook):
    def outcomes(conn_ids, notifiers=0):
        checks = check_destinations(MetaAdsConfig(alert_connections=conn_ids), describe_connection, notifiers)
        return [check.outcome for check in checks]

    connect(hook=hook.connection, nobody={"conn_type": "smtp"}, database={"conn_type": "postgres"})
    assert outcomes([]) == ["warning"]
    assert outcomes([], notifiers=1) == ["ok"]
    assert outcomes(["hook", "absent", "nobody", "database"]) == ["ok", "failed", "failed", "failed"]
    assert hook.bodies == []


@pytest.mark.parametrize("factory", [name for name in dags.__all__ if name.endswith("_dag")])
def test_every_factory_takes_notifiers(factory):
    notifier = SlackWebhookNotifier(text="{{ alert.text }}")
    (leaf,) = getattr(dags, factory)(MetaAdsConfig(), notifiers=[notifier]).leaves
    assert [callback.__self__.notifiers for callback in leaf.on_failure_callback] == [[notifier]]
    with pytest.raises(ConfigError, match="alert_connections"):
        getattr(dags, factory)(MetaAdsConfig(), notifiers="slack")


def test_the_task_group_keeps_the_callbacks_of_a_users_dag():
    with DAG("own", default_args={"on_failure_callback": [print]}, on_failure_callback=repr) as dag:
        meta_ads_task_group(MetaAdsConfig())
    assert dag.get_task("meta_ads.plan").on_failure_callback == [print]
    assert [c.__name__ for c in dag.get_task("meta_ads.verdict").on_failure_callback] == ["print", "task_failed"]
    assert [c.__name__ for c in dag.on_failure_callback] == ["repr", "dag_failed"]
