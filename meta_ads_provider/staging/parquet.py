"""Staged Parquet files."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from meta_ads_provider.days import DayRange
from meta_ads_provider.errors import IncompleteError
from meta_ads_provider.families.arrow import arrow_schema
from meta_ads_provider.staging.run_folder import RunFolder, is_intact, parquet_ending
from meta_ads_provider.warehouse.tables import API_RESPONSES

STAGED_RAW = API_RESPONSES.staged()


@dataclass(frozen=True)
class RawPage:
    body: bytes
    received_at: datetime
    api_version: str
    request: Mapping[str, Any]


@dataclass(frozen=True)
class AccountFiles:
    run: RunFolder
    account_id: str

    def write(self, name: str, rows: pa.Table, **options: Any) -> str:
        sink = pa.BufferOutputStream()
        pq.write_table(rows, sink, write_statistics=False, **options)
        content = sink.getvalue().to_pybytes()
        path = self.run.path(f"data/{self.account_id}/{name}{parquet_ending(content)}")
        self.run.staging.write(path, content)
        return path

    def read(self, path: str, columns: list[str] | None = None) -> pa.Table:
        content = self.run.staging.require(path)
        if not is_intact(path, content):
            # A StagingError would end the whole task. This fails only the pull, which the next try repeats.
            raise IncompleteError(f"{self.run.staging.full(path)} is damaged (its checksum has changed)")
        return pq.ParquetFile(pa.BufferReader(content)).read(columns, use_threads=False)

    def write_raw(self, name: str, family: str, batch_id: str, days: DayRange, pages: list[RawPage]) -> str:
        rows = [
            {
                "ingestion_timestamp": page.received_at,
                "ad_account_id": self.account_id,
                "report_date": days.first,
                "report_date_end": days.last,
                "family": family,
                "api_version": page.api_version,
                "request": json.dumps(page.request),
                "batch_id": batch_id,
                "page_id": f"{name}-{number:04}",
                "run_id": self.run.run_id,
                "response_json": page.body,
            }
            for number, page in enumerate(pages)
        ]
        table = pa.Table.from_pylist(rows, schema=arrow_schema(STAGED_RAW))
        return self.write(f"{name}-raw", table, compression="zstd", use_dictionary=False)
