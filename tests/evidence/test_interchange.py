import json

import pytest
from dragoman.errors import InputError
from dragoman.evidence import records
from dragoman.evidence.entries import grounds
from dragoman.evidence.frames import Frame
from dragoman.evidence.store import Build
from dragoman.evidence.vocabulary import ask
from dragoman.privacy import set_local_only
from hypothesis import given
from hypothesis import strategies as st

ROUTE = "0xffffffff81000203"
ATTEMPT = ("subject", "method", "expected", "actual", "lesson")
COUNTS = {"builds": 1, "entities": 7, "edges": 6, "claims": 3, "evidence": 1, "gaps": 1, "events": 1, "tasks": 1}


def line(record, build_id="relay-1", **fields):
    return json.dumps({"format": records.FORMAT, "record": record, "build_id": build_id, **fields}) + "\n"


def names(rows):
    return [row["name"] for row in rows]


def test_ingesting_twice_changes_nothing(relay, relay_file, monkeypatch):
    first = relay("status"), relay("claims")
    monkeypatch.setattr("dragoman.evidence.ingest.now", lambda: "2099-01-01T00:00:00+00:00")
    assert first[0].items() >= COUNTS.items()
    relay("ingest", relay_file)
    assert (relay("status"), relay("claims")) == first


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_a_file_as_windows_and_other_exporters_write_it(relay, relay_file, tmp_path, encoding, newline):
    before = relay("status")
    spelled = (
        relay_file.read_text("utf-8").replace('"function"', '"Function"').replace('"size":64}', '"signature":null}')
    )
    (file := tmp_path / "saved.jsonl").write_text("# exported\n\n" + spelled, encoding, newline=newline)
    relay("ingest", file)
    assert relay("status") == before
    assert relay("explain", "route")["entity"]["size"] == 64
    assert names(relay("search", "no route")) == ["no route to Zürich"]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("{oops\n", "not valid JSON"),
        ("```json\n", "column 1: ````json`"),
        ('{"name": "Z\udcfcrich"}\n', "not UTF-8"),
        ("[\n", "it stops after `[`"),
        ("[1]\n", "one JSON object"),
        (line("investigation", investigation_id="i", title="t", subject=5), "`subject`"),
        (line("failed_attempt", **dict.fromkeys(ATTEMPT, "x"), created_utc="yesterday"), "`created_utc`"),
        ('{"a":' * 100 + "1" + "}" * 100, "nested more than"),
        (line("entty"), "Did you mean entity"),
        (line("entity", kind="function"), "no `stable_key`"),
        (line("entity", kind="function", stable_key="f", address="401000"), "`address`"),
        (line("entity", kind="function", stable_key="f", address=1.8e19), "`address`"),
        (line("entity", kind="function", stable_key="f", address="0x1" + "0" * 16), "64 bits"),
        (line("entity", "other", kind="function", stable_key="f"), "build record first"),
        (line("claim", subject="s", predicate="p", object=1, confidence=float("nan")), "not valid JSON"),
        (line("claim", subject="s", predicate="p", object=1, evidence_ids=["nothing"]), "No evidence"),
        (line("event", capture_id="none", ordinal=1, source="s", kind="k", name="n"), "no capture"),
        (line("build", label="x", sha256="2" * 64), "another build"),
        (line("build", "sha256:" + "3" * 16, label="x", sha256="2" * 64), "Correct one"),
    ],
    ids=range(19),
)
def test_a_bad_record_is_named_and_nothing_is_imported(command, relay_file, tmp_path, bad, cause):
    good = relay_file.read_text("utf-8")
    (file := tmp_path / "bad.jsonl").write_text(good + bad, "utf-8", "surrogateescape")
    message = command("evidence", "ingest", file, fails=2)
    assert f"line {len(good.splitlines()) + 1}:" in message and cause in message
    assert not any(command("evidence", "status").values())


def test_the_vocabulary_on_an_imported_build(relay):
    dossier = relay("explain", "0xffffffff81000210")
    assert dossier["entity"]["address"] == ROUTE
    assert sorted(claim["standing"] for claim in dossier["claims"]) == ["contradiction", "contradiction", "rejected"]
    assert (
        "marked verified by somebody else" in dossier["claims"][-1]["origin"]
        and dossier["claims"][-1]["status"] == "draft"
    )
    assert (names(dossier["callers"]), dossier["runtime"][0]["capture_id"]) == (["receive"], "one-frame")
    (contradiction,) = relay("contradictions")
    assert sorted(contradiction["values"]) == [8, 16]
    assert {claim["evidence"][0]["stance"] for claim in contradiction["claims"]} == {"supports", "opposes"}
    assert names(relay("search", "ZÜRICH")) == ["no route to Zürich"]
    assert names(relay("search", "route"))[0] == "route"
    assert names(relay("callees", "ROUTE")) == ["send"]
    assert names(relay("callers", "Link::send")) == ["route"]
    assert len(relay("xrefs", ROUTE)["outgoing"]) == 3
    assert names(relay("reach", "receive", "--depth", 1)) == ["route"]
    assert names(relay("reach", "send", "--direction", "in", "--kind", "call")) == ["route", "receive"]
    assert names(relay("path", "receive", "dropped")) == ["route", "dropped"]
    assert names(relay("dataflow", "dropped")["incoming"]) == ["route"]
    assert names(relay("vtable", "Link")["slots"]) == ["send"]
    assert names(relay("class", "Link")["members"]) == ["Link::vtable"]
    for question in (["classes"], ["types"], ["uuid", "{0a1b2c3d-0000-4000-8000-00aa00bb00cc}"]):
        assert names(relay(*question)) == ["Link"]
    assert relay("slices", "route")[0]["text"] == "if (hops > 8) dropped += 1"
    assert relay("evidence", "route")[0]["evidence_id"] == "compare"
    assert "inlined" in relay("attempts", "receive")[0]["text"]
    assert [row["text"] for row in relay("gaps", "send")][:2] == [relay("gaps")[0]["text"], "a signature"]
    assert [row["work"] for row in relay("worklist")] == ["gap", "task", "contradiction"]
    assert {row["kind"]: row["reached"] for row in relay("coverage")["entities"]}["function"] == 1
    assert names(relay("functions", "--limit", 1, "--offset", 1)) == names(relay("functions"))[1:2]
    assert names(relay("query", "/string[@value ~= 'no route']/used-by::function/called-by::function")) == ["receive"]
    assert names(relay("query", "/function[contains(@code, 'hops')]")) == ["route"]
    assert names(relay("query", "/function[calls::*[@name == 'route']]")) == ["receive"]
    assert "needs Ghidra" in relay("query", "/function/block", fails=2)
    assert "nothing called" in relay("explain", "nowhere", fails=2)


@pytest.fixture
def ingested(relay, tmp_path):
    def ingest(*lines):
        (file := tmp_path / "more.jsonl").write_text("".join(lines), "utf-8")
        relay("ingest", file)

    return ingest


def test_free_keywords_count_in_any_letter_case(relay, ingested):
    ingested(
        line("edge", kind=" Call", source="method:Link::send", target="fn:0xffffffff81000101"),
        line("slice", entity_key="method:Link::send", kind="HLIL", text="resend()"),
        line("gap", subject="type:Link", objective="Who frees it?", status="In Progress"),
        line("gap", subject="type:Link", objective="Who makes it?", status="active"),
        line("gap", subject="type:Link", objective="How large is it?", status="Closed "),
    )
    assert names(relay("callers", "receive")) == ["send"]
    assert names(relay("query", "/function[contains(@code, 'resend')]")) == ["send"]
    assert [row["progress"] for row in relay("gaps", "Link") if row["kind"] == "gap"] == ["active", "active"]


def test_one_value_in_two_spellings_is_no_contradiction(relay, ingested):
    sizes = [line("claim", subject="type:Link", predicate="size", object=value) for value in (16, "16", "0x10")]
    ingested(*sizes)
    assert [row["predicate"] for row in relay("contradictions")] == ["hop_limit"]
    assert [(row["object"], row["standing"]) for row in relay("claims", "Link")] == [
        (value, "inference") for value in ("0x10", "16", 16)
    ]


def test_only_supporting_evidence_is_shown_as_for():
    shown = [grounds({"stance": stance, "summary": "It."}) for stance in ("supports", "opposes", "refutes")]
    assert shown == ["For: It.", "Against: It.", "Refutes: It."]


def test_a_limit_counts_only_what_is_asked_for(relay, ingested):
    ingested(*(line("gap", subject="fn:0xffffffff81000203", objective=f"Gap {number}") for number in range(5)))
    assert len(relay("claims", "route", "--limit", 2)) == 2
    dossier = relay("explain", "route", "--limit", 3)
    assert len(dossier["claims"]) == 3 and "a finding" not in dossier["missing"]


def test_the_activity_log_holds_no_content(relay, home):
    relay("search", "Zürich-secret-plan")
    (logged,) = relay("activity")
    assert (logged["operation"], logged["rows"]) == ("search", 0)
    assert relay("memory")["activity"][0]["calls"] == 1
    assert not any(b"secret-plan" in file.read_bytes() for file in (home / "store").rglob("*") if file.is_file())


def test_another_tool_with_another_base_and_id_joins_the_same_build(relay, tmp_path):
    (file := tmp_path / "other.jsonl").write_text(
        line("build", "theirs", label="relay", sha256="1" * 64, image_base="0x100000")
        + line("entity", "theirs", kind="function", stable_key="fn:0x00100203", address="0x100203", signature="int r()")
        + line("claim", "theirs", subject="fn:0x00100203", predicate="hop_limit", object=32)
    )
    relay("ingest", file)
    assert (relay("status")["builds"], relay("status")["entities"]) == (1, 7)
    entity = relay("explain", "route", "--build", "theirs")["entity"]
    assert (entity["address"], entity["stable_key"], entity["signature"]) == ("0x100203", "fn:0x00100203", "int r()")
    assert sorted(relay("contradictions")[0]["values"]) == [8, 16, 32]


def test_several_builds_are_never_mixed(relay, relay_file, tmp_path):
    second = relay_file.read_text("utf-8").replace("relay-1", "relay-2").replace("1" * 64, "2" * 64)
    (file := tmp_path / "second.jsonl").write_text(second.replace('"receive"', '"accept"'), "utf-8")
    relay("ingest", file)
    assert "relay-1, relay-2" in relay("explain", "route", fails=2)
    assert relay("explain", "accept")["build_id"] == "relay-2"
    assert [row["build_id"] for row in relay("contradictions")] == ["relay-1", "relay-2"]
    set_local_only("2" * 64, True)
    assert [row["build_id"] for row in ask({"op": "builds"}, shared=True)["rows"]] == ["relay-1"]
    with pytest.raises(InputError, match="local-only"):
        ask({"op": "explain", "target": "route", "build": "relay-2"}, shared=True)
    relay("forget", "relay-2")
    assert relay("status").items() >= COUNTS.items()


def test_an_export_comes_back_the_same_and_holds_code_only_when_asked(relay, tmp_path, monkeypatch):
    plain, first, second = (tmp_path / f"{name}.jsonl" for name in ("plain", "first", "second"))
    relay("export", "-o", plain)
    assert "return route" not in plain.read_text() and "dropped += 1" not in plain.read_text()
    relay("export", "-o", first, "--with-code")
    assert all(
        text in first.read_text() for text in ("return route", ROUTE, "18446744073709551615", '"ref_id":"eight"')
    )
    counts = relay("status")
    relay("ingest", first)
    assert relay("status") == counts
    monkeypatch.setenv("DRAGOMAN_HOME", str(tmp_path / "elsewhere"))
    relay("ingest", first)
    relay("export", "-o", second, "--with-code")
    assert relay("status") == counts
    assert [*map(json.loads, second.read_text().splitlines())] == [*map(json.loads, first.read_text().splitlines())]


@given(*[st.integers(0, 2**64 - 1)] * 3)
def test_an_address_survives_any_two_bases(address, origin, base):
    frame = Frame(Build(1, "b", None, "b", origin, None, 0, "{}", None), base)
    assert frame.outward(frame.inward(address)) == hex(address)
    assert frame.key_outward(frame.key_inward(f"bb:{address:#x}:2")) == f"bb:{address:#x}:2"
    assert frame.key_inward(f"message:{address:#x}") == f"message:{address:#x}"


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5), st.lists, max_leaves=3
)


@given(st.sampled_from(sorted(records.SHAPES)), st.data())
def test_any_value_in_any_field_is_taken_or_refused_with_its_name(kind, data):
    name = data.draw(st.sampled_from(sorted(records.SHAPES[kind][1])))
    with pytest.raises(InputError, match="`"):  # a record with one field always lacks another
        records.checked({"format": records.FORMAT, "record": kind, name: data.draw(JSON)})
