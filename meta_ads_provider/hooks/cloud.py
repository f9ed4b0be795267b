"""Opening the staging bucket and BigQuery through Airflow's connections."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from meta_ads_provider.airflow_compat import AirflowNotFoundException, BaseHook, object_store
from meta_ads_provider.config import BigQueryConfig, MetaAdsConfig
from meta_ads_provider.errors import ConfigError, StagingError
from meta_ads_provider.staging.store import Staging
from meta_ads_provider.warehouse.engines import google_settings


def open_bucket(config: MetaAdsConfig, location: str) -> Staging:
    conn_id = config.staging_conn_id
    url = urlsplit(location)  # Airflow reads gs://name@bucket as naming a connection.
    is_google = url.scheme in ("gs", "gcs")
    if not (conn_id or url.username) and is_google and (google := google_settings(config)):
        return _open_as_warehouse_account(google, location)
    try:
        if conn_id:
            BaseHook.get_connection(conn_id)  # If it is absent, Amazon's hook silently uses the machine's account.
        fs, root = object_store(location, conn_id)
        return _cloud_storage(fs, root) if is_google else Staging(fs, root)
    except AirflowNotFoundException:
        raise ConfigError(
            f"staging_conn_id: Airflow has no connection {conn_id!r}; add it, or correct the config"
        ) from None
    except (ValueError, ImportError) as error:
        raise ConfigError(
            f"staging: Airflow cannot open {location} ({error}); install the provider for that store"
        ) from error


def _open_as_warehouse_account(settings: BigQueryConfig, location: str) -> Staging:
    """Airflow's object storage cannot be told to impersonate, so the file system is given the credentials."""
    with _google_imports():
        from airflow.providers.google.cloud.fs.gcs import get_fs
        from airflow.providers.google.common.hooks.base_google import GoogleBaseHook

    hook = _google_hook(GoogleBaseHook, settings)
    try:
        options: dict[str, Any] = {"token": hook.get_credentials()}
        return _cloud_storage(get_fs(settings.gcp_conn_id, options), location.partition("://")[2])
    except Exception as error:  # Airflow, Google's libraries and gcsfs each have errors of their own.
        raise StagingError(
            f"{location} cannot be opened ({error})",
            remedy="check the credentials of `warehouse.gcp_conn_id`, or name others in `staging_conn_id`",
        ) from error


def _cloud_storage(fs: Any, root: str) -> Staging:
    from meta_ads_provider.staging.cloud_storage import CloudStorage  # gcsfs comes with the `bigquery` extra.

    return CloudStorage(fs, root)


def bigquery_connector(settings: BigQueryConfig) -> Callable[[], Any]:
    with _google_imports():
        from airflow.providers.google.cloud.hooks.bigquery import BigQueryHook

    def connect() -> Any:
        hook = _google_hook(BigQueryHook, settings, location=settings.location, use_legacy_sql=False)
        return hook.get_client(project_id=settings.project, location=settings.location)

    return connect


@contextmanager
def _google_imports() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ConfigError(
            f"warehouse.type: bigquery needs Airflow's Google provider ({error}); "
            "run: pip install 'airflow-provider-meta-ads[bigquery]'"
        ) from error


def _google_hook(hook_class: Callable[..., Any], settings: BigQueryConfig, **options: Any) -> Any:
    try:
        return hook_class(
            gcp_conn_id=settings.gcp_conn_id, impersonation_chain=settings.impersonation_chain or None, **options
        )
    except AirflowNotFoundException as error:
        raise ConfigError(
            f"warehouse.gcp_conn_id: Airflow has no connection {settings.gcp_conn_id!r}; "
            "add one of the type google_cloud_platform"
        ) from error
