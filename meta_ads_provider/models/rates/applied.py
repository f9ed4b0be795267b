"""Exchange rates in the warehouse, and which one applies to each pair of currencies and day."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.days import DAY, DayRange, DaySet
from meta_ads_provider.errors import ConfigError, WarehouseError
from meta_ads_provider.families.money import EURO, RateKey, usable_rate
from meta_ads_provider.families.tables import Table
from meta_ads_provider.ledger.queries import Ledger
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.warehouse.base import Row, Statement, Warehouse, quoted
from meta_ads_provider.warehouse.reporting_tables import APPLIED_RATES, ECB_RATES, FX_RATES

Pair = tuple[str, str]
"""The currency converted from, and the one converted to."""


@dataclass(frozen=True)
class Rate:
    value: Decimal
    day: date
    """The day that it was quoted for."""
    source: str


@dataclass(frozen=True)
class MissingRate:
    account_id: str
    currency: str
    target: str
    days: DaySet


def target_currencies(config: MetaAdsConfig, account_id: str) -> list[str]:
    """The currencies that the account's amounts are converted to: its client's and the agency's."""
    return sorted({code for code in (config.reporting_currency_of(account_id), config.reporting_currency) if code})


def missing_rates(runtime: Runtime, warehouse: Warehouse) -> list[MissingRate]:
    """The account-days that have spend, and no usable rate to a currency that they are converted to."""
    config, ledger = runtime.config, Ledger(warehouse)
    stored = ledger.read("currency_days") if config.reporting_currencies else []
    needed = {
        ((row["currency"], target), row["day"])
        for row in stored
        for target in config.reporting_currencies
        if row["currency"] != target
    }
    if not needed:
        return []
    dates = {day for _, day in needed}
    quotes = _Quotes(config, warehouse, {pair for pair, _ in needed}, DayRange(min(dates), max(dates)))
    if not (lacking := {(pair, day) for pair, day in needed if not quotes.rate_on(pair, day)}):
        return []
    currencies = sorted({pair[0] for pair, _ in lacking})
    days = defaultdict(list)
    for row in ledger.read("days_with_spend", currencies=currencies, days=sorted({day for _, day in lacking})):
        for target in target_currencies(config, row["account_id"]):
            if ((row["currency"], target), row["day"]) in lacking:
                days[row["account_id"], row["currency"], target].append(row["day"])
    return [MissingRate(*key, DaySet.of(days[key])) for key in sorted(days)]


def store_rates(config: MetaAdsConfig, warehouse: Warehouse, rates: Mapping[RateKey, Decimal]) -> tuple[int, int]:
    """Import rates. Returns how many are new, and how many corrected."""
    if _table(config, warehouse) != warehouse.name_of(FX_RATES):
        raise ConfigError(f"fx_rates: rates are read from {config.fx_rates}; add them there, or remove that key")
    return write_rates(warehouse, FX_RATES, rates)


def write_rates(warehouse: Warehouse, table: Table, rates: Mapping[RateKey, Decimal]) -> tuple[int, int]:
    """Write those that differ from what is stored. Returns how many are new, and how many corrected."""
    query = Statement(f"SELECT * FROM {warehouse.name_of(table)} WHERE rate_date BETWEEN @lo AND @hi")
    rows = warehouse.query(query.bind(lo=min(rates)[0], hi=max(rates)[0]))
    stored = {tuple(row[name] for name in table.key): row["rate"] for row in rows}
    changed = {key: float(rate) for key, rate in rates.items() if stored.get(key) != float(rate)}
    if rows := [dict(zip(table.names, (*key, rate), strict=True)) for key, rate in changed.items()]:
        warehouse.write(warehouse.upsert(table, rows))
    return len(changed.keys() - stored.keys()), len(changed.keys() & stored.keys())


def changed_rates(config: MetaAdsConfig, warehouse: Warehouse, pairs: set[Pair], days: DayRange) -> list[Row]:
    """The rows to write, so that the applied rates follow the quotes on these days.

    The newest quote is also carried into the days to come, which provisional rows need before the next rebuild.
    """
    if not pairs:
        return []
    quotes = _Quotes(config, warehouse, pairs, days)
    query = warehouse.sql("models/rates/read_applied").bind(lo=days.first, pairs=sorted(map("".join, pairs)))
    stored = {tuple(row[name] for name in APPLIED_RATES.key): row for row in warehouse.query(query)}
    with_carried = DayRange(days.first, days.last + DAY * config.fx_carry_days)
    wanted = {
        (*pair, day): dict(
            zip(
                APPLIED_RATES.names,
                (*pair, day, float(rate.value), rate.value.scaleb(6), rate.day, rate.source),
                strict=True,
            )
        )
        for pair in pairs
        for day in with_carried.days
        if (rate := quotes.rate_on(pair, day))
    }
    withdrawn = [dict(zip(APPLIED_RATES.key, key, strict=True)) for key in stored.keys() - wanted.keys()]
    return [*withdrawn, *(row for key, row in wanted.items() if stored.get(key) != row)]


class _Quotes:
    """What was imported, and what the ECB has published, that can apply to these pairs on these days."""

    def __init__(self, config: MetaAdsConfig, warehouse: Warehouse, pairs: Collection[Pair], days: DayRange) -> None:
        self._carry_days = config.fx_carry_days
        first = days.first - DAY * self._carry_days
        currencies = sorted({EURO, *(currency for pair in pairs for currency in pair if currency)})

        def read(table: str) -> list[Row]:
            query = warehouse.sql("models/rates/read_quotes", table=table)
            return warehouse.query(query.bind(currencies=currencies, lo=first, hi=days.last))

        try:
            imported = read(_table(config, warehouse))
        except WarehouseError as error:
            raise type(error)(
                f"fx_rates: {config.fx_rates or FX_RATES.name} cannot be read. It must exist and have the columns "
                f"{', '.join(FX_RATES.names)} ({error})"
            ) from error
        self._imported: dict[tuple[str, str, date], set[Decimal | None]] = defaultdict(set)
        for row in imported:
            self._imported[row["source"], row["target"], row["day"]].add(usable_rate(row["rate"]))
        published = read(warehouse.name_of(ECB_RATES)) if config.fx_source else []
        self._per_euro = {(row["target"], row["day"]): usable_rate(row["rate"]) for row in published}
        self._per_euro |= {(EURO, row["day"]): Decimal(1) for row in published}

    def rate_on(self, pair: Pair, day: date) -> Rate | None:
        """The newest imported quote decides. If it is unusable or contradicted, another one would only hide that."""
        source, target = pair
        for quoted_on in (day - DAY * age for age in range(self._carry_days + 1)):
            direct = self._imported.get((source, target, quoted_on))
            if given := direct or self._imported.get((target, source, quoted_on)):
                value, *others = given
                if value and not direct:
                    value = usable_rate(1 / value)
                return Rate(value, quoted_on, "imported") if value and not others else None
        return self._published_rate(pair, day) if self._per_euro else None

    def _published_rate(self, pair: Pair, day: date) -> Rate | None:
        for quoted_on in (day - DAY * age for age in range(self._carry_days + 1)):
            source, target = (self._per_euro.get((currency, quoted_on)) for currency in pair)
            if source and target and (value := usable_rate(target / source)):
                # The ECB asks that figures derived from its own be declared as such.
                return Rate(value, quoted_on, "ECB" if EURO in pair else "ECB cross rate")
        return None


def lacking_at_ecb(warehouse: Warehouse, currencies: Collection[str]) -> list[str]:
    """The currencies that the ECB's newest publication does not have. Empty until one has been fetched."""
    table = warehouse.name_of(ECB_RATES)
    query = Statement(f"SELECT to_currency FROM {table} WHERE rate_date = (SELECT MAX(rate_date) FROM {table})")
    published = {row["to_currency"] for row in warehouse.query(query)}
    return sorted(set(currencies) - published - {EURO}) if published else []


def _table(config: MetaAdsConfig, warehouse: Warehouse) -> str:
    *path, name = (config.fx_rates or FX_RATES.name).rsplit(".", 2)
    if len(path) == 2:
        return ".".join(map(quoted, [*path, name]))
    return f"{warehouse.qualified(path[0] if path else warehouse.dataset)}.{quoted(name)}"
