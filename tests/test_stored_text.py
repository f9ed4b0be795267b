"""Two columns store values as text: `unread_fields` and the ledger's `reason`. What is written is read back."""

import json

import pytest

from meta_ads_provider.families.entities import ENTITIES
from meta_ads_provider.graph.replies import failure_of
from meta_ads_provider.pipeline.extract.rows.entities import note_unread
from meta_ads_provider.pipeline.load.adjusted import is_unread
from meta_ads_provider.problems import Problem, cause_of, split_held_back
from meta_ads_provider.warehouse.base import Statement


def refusal(code=100, account_id="101", trace_id="AbC", rows=5):
    error = {"code": code, "message": f"act_{account_id} has {rows} rows: name, status", "fbtrace_id": trace_id}
    return Problem.of(failure_of(400, json.dumps({"error": error}).encode()))


def test_the_merge_finds_the_fields_that_were_noted_as_unread_and_no_others(pipeline):
    fields = sorted({field for entity in ENTITIES.values() for field in entity.fields})
    tests = ", ".join(f"{is_unread('s', (field,))} AS `{field}`" for field in fields)
    read = Statement(f"SELECT {tests} FROM (SELECT @text AS unread_fields) AS s")
    why = refusal().meta_words

    with pipeline.runtime.new_warehouse() as warehouse:
        for first, second in [(fields[::4], fields[2::4]), (fields[1::4], fields[3::4]), (["adset_id"], ["name"])]:
            (row,) = warehouse.query(read.bind(text=note_unread(note_unread(None, first, why), second, why)))
            assert {field for field in fields if row[field]} == {*first, *second}


def test_unread_fields_keeps_the_form_that_earlier_releases_stored():
    assert note_unread(note_unread(None, ["name", "status"], "No"), ["bid"], "Odd") == "name, status: No; bid: Odd"


def test_what_held_a_day_back_is_read_from_its_reason():
    problem = refusal()
    assert split_held_back(str(problem.holding_back("the control totals"))) == ("the control totals", str(problem))
    assert split_held_back(str(problem)) == ("", str(problem))


@pytest.mark.parametrize("code", [100, 200])
def test_reasons_are_one_cause_whatever_their_account_trace_and_figures_but_not_their_code(code):
    first = str(refusal(code))
    alike = str(refusal(code, "202", "xYz").holding_back("campaigns"))
    more_rows = str(refusal(code, rows=6))

    assert cause_of(first, "101", exact=True) == cause_of(alike, "202", exact=True)
    assert cause_of(first, exact=True) != cause_of(more_rows, exact=True)
    assert cause_of(first) == cause_of(more_rows) != cause_of(str(refusal(code + 4)))


def test_two_http_statuses_are_two_causes():
    assert len({cause_of(str(Problem.of(failure_of(status, b"<html>")))) for status in (502, 503)}) == 2
