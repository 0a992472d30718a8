import csv
import json
import os
from dataclasses import replace
from pathlib import Path

import pytest
from dragoman.ci import baseline
from dragoman.ci.findings import Finding
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support.firmware import OPTIONS, firmware
from support.programs import build

COPIES = "/call[@name='strcpy']"


@pytest.fixture
def release(analysed):
    return analysed(build("releases.c", "elf"))


@pytest.fixture
def sarif():
    """Also validates against the schema, where SARIF_SCHEMA names a copy of it."""

    def results(text):
        document = json.loads(text)
        if schema := os.environ.get("SARIF_SCHEMA"):
            import jsonschema

            jsonschema.validate(document, json.loads(Path(schema).read_bytes()))
        (run,) = document["runs"]
        assert {result["ruleId"] for result in run["results"]} == {one["id"] for one in run["tool"]["driver"]["rules"]}
        return run["results"]

    return results


def test_a_query_trips_the_gate_and_the_result_is_still_printed(cli, release):
    ran = cli("query", release, "/import", "--fail-on", COPIES, "--json")
    assert (ran.status, json.loads(ran.stdout)) == (3, cli("query", release, "/import", "--json").json)
    assert "The gate failed: 1 finding." in ran.stderr
    assert cli("query", release, COPIES, "--fail-on", "Any").status == 3
    for clean in ("/import[@name='gets']", "count(/import[@name='gets'])"):
        assert cli("query", release, "/import", "--fail-on", clean).status == 0


def test_a_band_includes_those_above_it_whatever_is_shown(cli, release):
    bands = cli("triage", release, "--json").json["bands"]
    assert sum(bands.values()) > 1
    ran = cli("triage", release, "--fail-on", "LOW", "--limit", "1", "--json")
    assert (ran.status, len(json.loads(ran.stdout)["gate"]["findings"])) == (3, sum(bands.values()))
    assert cli("query", release, "/import", "--fail-on", "critical").status == (3 if bands["critical"] else 0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--fail-on", "hihg"], "Did you mean high?"),
        (["--fail-on", "/import["], "/import["),
        (["--baseline", "missing.json"], "--write-baseline"),
        (["--baseline", __file__], "not a Dragoman baseline"),
        (["-o", "no/such/folder.json"], "Name a file"),
    ],
)
def test_a_mistake_is_reported_before_any_analysis(cli, home, options, cause):
    ran = cli("triage", build("releases.c", "elf"), *options)
    assert ran.status == 2
    assert cause in ran.stderr
    assert not list(home.glob("projects/*"))


def test_a_baseline_outlasts_a_rebuild_and_lets_only_the_new_finding_fail(cli, analysed, release, tmp_path, sarif):
    accepted, report = tmp_path / "baseline.json", tmp_path / "report.sarif"
    gate = ["--fail-on", "low", "--fail-on", COPIES]
    assert cli("triage", release, *gate, "--write-baseline", accepted).status == 0
    accepted.write_text(accepted.read_text().replace("\n", "\r\n"), "utf-16")  # as PowerShell saves it
    assert cli("triage", release, *gate, "--baseline", accepted).status == 0
    assert cli("triage", release, "--baseline", accepted, "-o", accepted).status == 2

    later = analysed(build("releases.c", "elf", "-DLATER"))
    assert cli("triage", later, *gate, "--baseline", accepted, "-o", report).status == 3
    (added,) = cli("query", later, "/string[contains(@value, 'nickname')]/used-by::function", "--json").json
    results = sarif(report.read_text())
    new = [result for result in results if result["baselineState"] == "new"]
    assert {result["locations"][0]["logicalLocations"][0]["name"] for result in new} == {added["name"]}
    assert len(results) > len(new)


def test_text_from_the_binary_stays_text(cli, release, sarif):
    query = "/string[contains(@value, 'img')]"
    page = MarkdownIt().enable("table").render(cli("query", release, query, "--format", "Markdown").stdout)
    assert "<code>" in page
    assert "&lt;img src=x&gt;" in page
    assert not any(tag in page for tag in ("<img", "<a ", "\x1b"))
    (result,) = sarif(cli("query", release, query, "--format", "sarif").stdout)
    assert r"\[click\](x) {{0}}" in result["message"]["text"]


def test_a_ranking_as_a_spreadsheet(cli, release, tmp_path):
    assert cli("triage", release, "-o", tmp_path / "ranking.CSV").status == 0
    rows = csv.DictReader((tmp_path / "ranking.CSV").read_text("utf-8-sig").splitlines())
    ranking = cli("triage", release, "--json").json["ranking"]
    assert [(row["rank"], row["name"]) for row in rows] == [(str(row["rank"]), row["name"]) for row in ranking]


def test_an_answer_in_each_format(cli, release, model, tmp_path, sarif):
    for name in ("a.json", "a.md", "a.sarif"):
        model.add("It greets ![x](http://example.invalid/leak).")
        ran = cli("ask", release, "What does it do?", "-o", tmp_path / name, "--fail-on", COPIES)
        assert (ran.status, ran.stdout) == (3, "")
    assert json.loads((tmp_path / "a.json").read_text())["gate"]["status"] == "failed"
    assert "<img" not in MarkdownIt().render((tmp_path / "a.md").read_text())
    assert "It greets" in sarif((tmp_path / "a.sarif").read_text())[-1]["message"]["text"]


def test_a_program_that_was_only_partly_read_never_passes(cli, tmp_path):
    image = firmware(tmp_path / "flash.bin")
    ran = cli("query", image, "/function", *OPTIONS[:2], "--fail-on", COPIES)
    assert ran.status == 1
    assert "cannot pass" in ran.stderr
    assert "program itself" in cli("query", image, "/function", *OPTIONS[:2], "-o", image).stderr


LETTERS = st.lists(st.sampled_from("abcd"), unique=True).map(sorted)
FINDINGS = st.builds(
    Finding,
    *map(st.just, ("triage", "rule", "function", "", None, "")),
    band=st.sampled_from(["high", "low"]),
    signals=LETTERS,
    features=LETTERS,
)


@given(st.lists(FINDINGS, max_size=8), FINDINGS, st.randoms())
def test_a_baseline_excuses_itself_and_nothing_more(findings, extra, random):
    entries = [baseline.Entry(**entry) for entry in json.loads(baseline.text_of(findings))["findings"]]
    random.shuffle(findings)
    more = [replace(finding) for finding in [*findings, extra]]
    baseline.mark_known(findings, entries)
    baseline.mark_known(more, entries)
    assert all(finding.known for finding in findings)
    assert not all(finding.known for finding in more)
