import hashlib
import json
import platform
import shutil
import sys
import threading
from pathlib import Path

import pytest
from dragoman.evidence.captures.alignment import differences
from dragoman.evidence.redaction import redacted
from hypothesis import given
from hypothesis import strategies as st

DEMO = Path(__file__).parents[2] / "examples" / "captures"
SECRET = "hunter2hunter2"


def at(millisecond):
    return f"2026-03-01T10:00:00.{millisecond:03}Z"


def write_log(file, events):
    file.write_text("".join(json.dumps(event) + "\n" for event in events))


def write_run(folder, events, **described):
    folder.mkdir()
    write_log(folder / "hooks.jsonl", [{"ts_utc": at(index)} | event for index, event in enumerate(events)])
    usual = {"scenario": folder.name, "build_id": "relay-1", "markers": [{"name": "send", "ts_utc": at(0)}]}
    (folder / "capture.json").write_text(json.dumps(usual | described))
    return folder


@pytest.fixture
def run(tmp_path):
    hooks = [
        {"name": "route", "address": "0x7f0000000203", "action_id": "send", "fields": {"accessToken": SECRET}},
        {"name": "memcpy", "address": "0x7e0000000010", "summary": f"GET /?api_key={SECRET}&page=2"},
    ]
    folder = write_run(tmp_path / "run", hooks)
    write_log(
        folder / "wire.jsonl",
        [
            {"ts_utc": at(9), "name": "reply", "direction": "in", "fields": {"request_id": 5, "rawBytes": SECRET}},
            {
                "timestamp": "2026-03-01T11:00:00.005+01:00",
                "name": "ask",
                "direction": "out",
                "request_id": 5,
                "payload": SECRET,
            },
        ],
    )
    (folder / "screen.mp4").write_text(f"a video that shows {SECRET}")
    (folder / "context.json").write_text(json.dumps({"module_base": "0x7f0000000000", "env": {"DB_PASSWORD": SECRET}}))
    return folder


def test_a_folder_is_normalised_sealed_and_imported_without_its_secrets(relay, command, run, home):
    result = command("capture", run)
    timeline = command("capture", "timeline", run)
    assert [event["name"] for event in timeline] == ["route", "memcpy", "ask", "reply"]
    assert [event.get("address") for event in timeline[:2]] == ["0xffffffff81000203", None]
    assert timeline[1]["summary"] == "GET /?api_key=[removed]&page=2"
    assert (timeline[2]["body_len"], timeline[2]["body_sha256"]) == (14, hashlib.sha256(SECRET.encode()).hexdigest())
    assert {row["kind"] for row in command("capture", "graph", "run")["relationships"]} == {"marks", "response_to"}
    assert [event["name"] for event in command("capture", "search", "page=2")] == ["memcpy"]
    assert len(command("capture", "detail", result["capture_id"])["artifacts"]) == 4
    assert relay("builds")[0]["label"] == "relay" and relay("builds")[0]["tool"] == "ida"
    shared = [*Path(result["pack"]).rglob("*"), *home.rglob("*")]
    assert not any(SECRET.encode() in file.read_bytes() for file in shared if file.is_file())

    counts = relay("status")
    assert command("capture", run) == command("capture", result["pack"]) == result
    assert relay("status") == counts
    command("capture", "remove", "run")
    assert [row["capture_id"] for row in command("capture", "list")] == ["one-frame"]


def test_any_changed_byte_or_added_file_fails_verification(command, run):
    pack = Path(command("capture", run, "--no-import")["pack"])
    for file in [file for file in pack.rglob("*") if file.is_file()]:
        sealed = file.read_bytes()
        for position in (0, len(sealed) // 2, len(sealed) - 1):
            file.write_bytes(sealed[:position] + bytes([sealed[position] ^ 0x20]) + sealed[position + 1 :])
            assert "failed verification" in command("capture", "verify", pack, fails=1)
        file.unlink()
        command("capture", pack, fails=1)
        file.write_bytes(sealed)
    assert command("capture", "verify", pack)["verified"]
    (pack / "raw" / "._wire.jsonl").write_text("macOS leaves these on a memory stick")
    assert command("capture", "verify", pack)["verified"]
    converted = shutil.copytree(pack, pack.with_name("checked out on Windows"))
    for file in filter(Path.is_file, converted.rglob("*")):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert "changed to CRLF" in command("capture", "verify", converted, fails=1)
    (pack / "raw" / "added.txt").write_text("later")
    assert "not in the seal" in command("capture", pack, fails=1)
    assert command("capture", "list") == []


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("screen.mp4", None, "lacks screen-recording"),
        ("wire.jsonl", "", "is empty"),
        ("wire.jsonl", '\n{"ts_utc": "2026-03-01 10:00:00"}', "wire.jsonl, line 2: `ts_utc`"),
        ("wire.jsonl", "Spawning `./vault`...", "line 1: This is not valid JSON (Expecting value at column 1: `Spawn"),
        ("context.json", '# the run\n{"module_base": "0x7f0000000000"}', "context.json: This is not valid JSON"),
        ("context.json", '{\n"module_base": "0x7f0000000000"\n"pid": 7}', "at line 3, column 1"),
        ("capture.json", {"markers": []}, "`markers`"),
        ("capture.json", {"executable_sha256": "2" * 64}, "Correct one"),
        ("capture.json", {"artifacts": [{"path": "../outside.txt", "role": "context"}]}, "lies outside"),
    ],
)
def test_a_faulty_folder_leaves_nothing_behind(relay, command, run, name, content, cause):
    if isinstance(content, dict):
        content = json.dumps(json.loads((run / name).read_text()) | content)
    (run / name).unlink() if content is None else (run / name).write_text(content)
    before = relay("status"), set(run.parent.iterdir())
    assert cause in command("capture", run, fails=2)
    assert (relay("status"), set(run.parent.iterdir())) == before


@pytest.mark.parametrize(
    "value",
    [
        *(
            {name: SECRET}
            for name in ("accessToken", "ACCESS-TOKEN", "x_api_key", "APIKey", "userpassword", "Set-Cookie")
        ),
        {"deep": [{"client.secret": {"a": SECRET}}], "sessionId": SECRET},
        {"headers": [["Authorization", SECRET], {"name": "X-Auth", "value": SECRET}]},
        {"argv": ["tool", "--password", SECRET, f"--token={SECRET}"]},
        {"line": f'{{"refreshToken": "{SECRET} and more"}}', "url": f"ftp://me:{SECRET}@localhost/"},
        {"text": f"Host: a\r\nCookie: a=1; b={SECRET}\r\n", "said": f"sent Bearer {SECRET}"},
        {"requestBody": {"a": SECRET}, "payload_hex": SECRET, "packets": [SECRET]},
    ],
)
def test_secrets_go_in_any_spelling(value):
    clean = redacted(value)
    assert SECRET not in json.dumps(clean) and redacted(clean) == clean


def test_ordinary_fields_stay():
    fields = {
        "author": "me",
        "data_type": "int",
        "bytes": 12,
        "passes": 2,
        "key": 7,
        "name": "Token::next",
        "path": "C:/a",
    }
    assert redacted(fields) == fields


def test_one_extra_event_does_not_spoil_the_comparison(command, tmp_path):
    for name, calls in (("good", "abcdefgh"), ("bad", "abXcdeYZ")):
        events = [{"name": call, "fields": {"result": name if call == "e" else 0}} for call in calls]
        command("capture", write_run(tmp_path / name, events, required_roles=[]))
    compared = command("capture", "compare", "good", "bad")
    first, parting = compared["first_divergence"], compared["parting"]
    assert (first["index"], first["left"], first["right"]["name"], compared["matched"]) == (2, None, "X", 5)
    assert (parting["left"]["name"], parting["right"]["name"], parting["last_common"]["name"]) == ("f", "Y", "e")
    assert [(row["name"], row["left"], row["right"]) for row in compared["changed_before"]] == [("e", "good", "bad")]
    assert command("capture", "compare", "good", "good")["first_divergence"] is None


def test_a_collector_with_other_spellings_records_the_same_run(command, tmp_path):
    usual = {"kind": "function_enter", "name": "Route", "thread_id": 7, "action_id": "send", "address": "0x5200"}
    other = {"Kind": "Function_Enter", "Name": "Route", "ThreadId": 7.0, "actionId": "send", "Address": "0X5200"}
    context = {"image_base": "0x1000", "module_base": "0x5000"}
    for name, event, roles in (("usual", usual, ["semantic-events"]), ("other", other, ["Semantic-Events"])):
        events = [event | {"fields": {"module_base": "0x5000", "module_size": 4096.0}}]
        folder = write_run(tmp_path / name, events, required_roles=roles, context=context)
        for file in list(folder.iterdir()) if name == "other" else ():
            file.write_text(file.read_text(), "utf-16", newline="\r\n")
        command("capture", folder)
    (event,) = command("capture", "timeline", "other")
    assert [event] == command("capture", "timeline", "usual")
    assert (event["kind"], event["name"], event["address"]) == ("function_enter", "Route", "0x1200")


def test_a_log_that_is_not_read_as_one_is_pointed_out(command, tmp_path):
    listed = [{"path": "hooks.log", "role": "semantic-events"}]
    folder = write_run(tmp_path / "run", [{"name": "route"}], required_roles=[], artifacts=listed)
    (folder / "hooks.jsonl").rename(folder / "hooks.log")
    assert "ends in .jsonl" in command("capture", folder)["notes"][0]


def test_runs_part_within_a_call_of_the_thread_that_differs(command, tmp_path):
    for name, last in (("good", "accept"), ("bad", "refuse")):
        calls = [("check", 1), ("tick", 2), (last, 1)]
        events = [{"kind": "enter", "name": call, "thread_id": thread} for call, thread in calls]
        command("capture", write_run(tmp_path / name, events, required_roles=[]))
    assert command("capture", "compare", "good", "bad")["parting"]["within"]["name"] == "check"


@given(st.lists(st.integers(0, 4), max_size=40), st.lists(st.integers(0, 4), max_size=40), st.sampled_from([4, 8, 99]))
def test_the_differences_turn_one_run_into_the_other(left, right, window):
    patched = list(left)
    for part in reversed(differences(left, right, window)):
        patched[part.left.start : part.left.stop] = right[part.right.start : part.right.stop]
    assert patched == right


def test_a_long_run_is_aligned_across_windows():
    left = [number * number % 97 for number in range(1000)]
    right = [*left[:100], -1, *left[100:900], *left[901:]]
    assert [(len(part.left), len(part.right)) for part in differences(left, right, 64)] == [(0, 1), (1, 0)]


def test_the_demo_parts_at_the_password_check(command, tmp_path):
    for name in ("working", "failing"):
        command("capture", shutil.copytree(DEMO / name, tmp_path / name))
    compared = command("capture", "compare", "working", "failing")
    assert (compared["parting"]["left"]["name"], compared["parting"]["within"]["name"]) == ("dispatch", "main")
    assert compared["changed_before"][0]["name"] == "check_password"


def trace(binary, folder, *arguments):
    import frida

    device, lines, ended = frida.get_local_device(), [], threading.Event()
    process = device.spawn([str(binary), *arguments], stdio="pipe")
    session = device.attach(process)
    session.on("detached", lambda *_: ended.set())
    script = session.create_script((folder / "trace.js").read_text("utf-8"))
    script.set_log_handler(lambda level, text: lines.append(text + "\n"))
    script.load()
    device.resume(process)
    assert ended.wait(120)
    (folder / "hooks.jsonl").write_text("".join(lines))


@pytest.mark.skipif(sys.platform != "linux" or platform.machine() != "x86_64", reason="runs the fixture")
def test_a_generated_script_under_real_frida(vault, command, tmp_path):
    check, remember = vault.using("wrong password"), vault.using("remembered")
    vault.apply({"op": "rename", "target": check, "value": 'gate"`${x}'})
    vault.tool("manage_binary_index", action="add", name="Traced", query="/string[@value ~= '%']/used-by::function")
    for name, password in (("working", "open-sesame"), ("failing", "guess")):
        command("capture", "script", vault.binary, "--index", "Traced", "-o", tmp_path / name)
        trace(vault.binary, tmp_path / name, password, "remember", "this")
        command("capture", tmp_path / name)
    assert [row["scenario"] for row in vault.tool("query_evidence", op="explain", target=remember)["runtime"]] == [
        "working"
    ]
    compared = vault.tool("query_evidence", op="compare", target="working", other="failing")
    changed = compared["changed_before"][0]
    assert (changed["address"], changed["name"], changed["left"], changed["right"]) == (check, 'gate"`${x}', 1, 0)
    assert compared["parting"]["left"]["address"] == vault.using("unknown command")
