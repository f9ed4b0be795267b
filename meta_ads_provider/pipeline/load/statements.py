"""The statements of the merge's transaction. BigQuery runs them one by one while other writers wait."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from meta_ads_provider.families.family import Family
from meta_ads_provider.families.today import PULLED_AT
from meta_ads_provider.pipeline.load.audit import CHECKS_IN_A_STATEMENT, ObjectChanges, within_days
from meta_ads_provider.warehouse.base import Statement, Warehouse, column_list, quoted, union


@dataclass(frozen=True)
class MergeStatements:
    warehouse: Warehouse
    staged: Mapping[str, str]
    decisions: str
    """The name in SQL of the rows that say which batch replaces which day."""

    def write_rows(self, objects: ObjectChanges, replaced: Sequence[tuple[Family, set[date]]]) -> list[Statement]:
        """Writes the objects and the days that changed, then checks what was written."""
        writes, checks = [], []
        if invalidated := [each.invalidated() for each in objects.staged if each.entity.name in objects.invalidating]:
            writes.append(self._around("invalidate_entities", "invalidated", invalidated))
        for each in objects.staged:
            writes += each.writes(objects.tables)
            if each.entity.name in objects.tables:
                checks += self._check_parents(each.entity, Statement("TRUE"))
        for family, days in replaced:
            writes += self.replace_days(family, days)
            checks += self._check_days(family, days)
        groups = (checks[at : at + CHECKS_IN_A_STATEMENT] for at in range(0, len(checks), CHECKS_IN_A_STATEMENT))
        return [*writes, *(self._around("assert_no_faults", "checks", group) for group in groups)]

    def replace_days(self, family: Family, days: Collection[date]) -> list[Statement]:
        sql, names = self.warehouse.sql, {"family": family.name, "decisions": self.decisions}
        statements, bounds = [], within_days(family, days)
        for table in family.tables:
            target, columns = self.warehouse.name_of(table), table.staged().names
            # Provisional days have been deleted already, also from tables that the config has dropped.
            if not family.is_provisional:
                statements.append(sql("pipeline/load/delete_days", table=target, bounds=bounds.text, **names))
            if staged := self.staged.get(table.name):
                values = (f"{'d' if name == PULLED_AT.name else 's'}.{quoted(name)}" for name in columns)
                lists = {"columns": column_list(columns), "staged_columns": ", ".join(values)}
                statements.append(sql("pipeline/load/insert_days", table=target, staged=staged, **lists, **names))
        return [statement.bind(**bounds.params) for statement in statements]

    def _check_days(self, family: Family, days: Collection[date]) -> list[Statement]:
        bounds = within_days(family, days)
        sums = {name: family.table.sum_of(name) for name in ("spend", "impressions")}
        checks = [self._check("check_totals", family, bounds, decisions=self.decisions, **sums)]
        if key := family.table.key:
            checks.append(self._check("check_unique", family, bounds, key=column_list(key)))
        return [*checks, *self._check_parents(family, bounds)]

    def _check_parents(self, family: Family, bounds: Statement) -> list[Statement]:
        return [
            self._check(
                "check_parents", family, bounds, parent=self.warehouse.name_of(parent.table), id=parent.id_column
            )
            for parent in family.parents
        ]

    def _check(self, file: str, family: Family, bounds: Statement, **fragments: str) -> Statement:
        """A query that gives a row for each fault."""
        names = {"family": family.name, "table": self.warehouse.name_of(family.table), "bounds": bounds.text}
        return self.warehouse.sql(f"pipeline/load/{file}", **names, **fragments).bind(**bounds.params)

    def _around(self, file: str, placeholder: str, parts: list[Statement]) -> Statement:
        inner = union(parts)
        return self.warehouse.sql(f"pipeline/load/{file}", **{placeholder: inner.text}).bind(**inner.params)
