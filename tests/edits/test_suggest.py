import json
import re
import threading
from contextlib import suppress

import jpype
import pytest
from dragoman import privacy
from dragoman.agent.llm.messages import Message, Reply
from dragoman.agent.suggest import asking
from dragoman.agent.suggest.job import Job, Options
from dragoman.edits import log, review
from dragoman.endpoints import current_endpoint, endpoint_for
from dragoman.errors import DragomanError, InputError
from dragoman.task import Task
from support.model_server import fail, stall
from support.programs import build


def _prompt(request):
    return request["messages"][-1]["content"]


def _named_by_address(request):
    own = re.search(r"FUN_0*(\w+)\(", _prompt(request))[1]
    return json.dumps({"name": f"does_{own}x", "comment": f"Summary of {own}", "evidence": "Strings"})


def _run(depot, endpoint=None, task=None, **options):
    job = Job(depot.workspace, Options(**options), depot.task)
    result = job.run(endpoint, task or depot.task)
    return result, log.rows(depot.workspace, job.proposed())


def test_with_no_model_it_proposes_what_the_binary_gives_away(saving_depot, cli):
    depot = saving_depot
    expected = {getattr(depot, name): name for name in ("check_stock", "open_ledger", "close_ledger")}
    expected |= {getattr(depot, f"do_{verb}"): verb for verb in ("ship", "store", "count")}
    depot.workspace.close()
    rows = cli("suggest", depot.binary, "--json").json["edits"]
    found = {row["address"]: row["after"] for row in rows}
    assert expected.items() <= found.items() and set(found.values()) - set(expected.values()) <= {"free_wrapper"}
    assert all("0x" in row["reason"] for row in rows) and len({row["batch"] for row in rows}) == 1
    cli("edits", "reject", depot.binary, rows[0]["id"])
    assert cli("suggest", depot.binary, "--json").json["edits"] == rows[1:]


def test_one_function_gets_a_name_variables_types_and_a_comment(depot, model):
    mix, count = depot.mix, depot.variable_of_type(depot.mix, "uint")
    variables = [
        {"old": "param_1", "name": "text", "type": "const char *"},
        {"old": count, "name": "total", "type": "no_such_type"},
        {"old": "absent", "name": "ghost"},
    ]
    answer = {"name": "hash text", "confidence": "High", "evidence": "It multiplies", "comment": "Hashes {@url x}"}
    model.add(f"Sure!\n```json\n{json.dumps(answer | {'variables': variables})}\n```")
    _, rows = _run(depot, current_endpoint(), functions=[int(mix, 16)])
    assert [row["after"] for row in rows] == ["hash_text", "Hashes { @url x}", "text", "char *param_1", "total"]
    assert rows[0]["reason"] == "High confidence. It multiplies"
    review.apply(depot.workspace, [row["id"] for row in rows], depot.task)
    assert "hash_text(char *text," in depot.code(mix)


def test_a_whole_program_goes_callees_first_through_limits_stops_and_resumes(depot, model):
    weigh, locate, endpoint = depot.weigh, depot.locate, current_endpoint()
    depot.name_as_analyst(depot.stamp, "named_by_analyst")
    estimate = Job(depot.workspace, Options(), depot.task).estimate()
    assert not model.requests and not depot.workspace.store.edits.all()
    task = Task()

    def stop(_):
        task.cancel()
        return stall()

    model.add(fail(429, "Slow down", {"retry-after-ms": "20"}), _named_by_address, "I cannot say.", stop)
    first, _ = _run(depot, endpoint, task, parallel=1)
    assert (first.asked, first.unanswered, first.left, first.stopped) == (2, 1, estimate.functions - 2, "Stopped.")
    model.add(*[_named_by_address] * 50)
    second, rows = _run(depot, endpoint, parallel=3)
    assert (second.batch, second.asked, second.left) == (first.batch, estimate.functions - 2, 0)
    assert {row["batch"] for row in rows} == {first.batch}
    prompts = list(map(_prompt, model.requests))
    caller = next(prompt for prompt in prompts if "weighing" in prompt)
    assert f"= does_{locate[2:]}x(" in caller and f"Summary of {locate[2:]}" in caller
    assert f"does_{weigh[2:]}x" in [row["after"] for row in rows]
    # Ghidra 12.2 shows a table's handlers as cases of the function that jumps to them.
    assert not any("stamped" in prompt or "shipping" in prompt.partition("switch")[0] for prompt in prompts)
    (ship,) = depot.query("/string[@value ~= '^shipping']/used-by::function")
    assert f"does_{ship['address'][2:]}x" not in [row["after"] for row in rows]
    assert 0.5 < estimate.prompt_tokens / (first.prompt_tokens + second.prompt_tokens) < 2


def test_a_paused_run_sends_nothing_and_a_failing_one_says_why(depot, model):
    job, paused = Job(depot.workspace, Options(parallel=1), depot.task), threading.Semaphore(0)
    model.add(*[fail(401, "Wrong key")] * 3)
    job.pacer.pause()
    task = Task(lambda message, *_: message.endswith("paused") and paused.release())
    thread = threading.Thread(target=job.run, args=(current_endpoint(), task))
    thread.start()
    assert all(paused.acquire(timeout=60) for _ in range(3)) and not model.requests
    job.pacer.resume()
    thread.join()
    assert job.result.failed and "Wrong key" in job.result.stopped and len(model.requests) == 3


def test_a_local_only_program_goes_to_no_remote_model(depot, model, monkeypatch):
    endpoint = endpoint_for(model.url, "scripted")
    monkeypatch.setattr(type(endpoint), "is_local", False)
    privacy.set_local_only(depot.workspace.build, True)
    with pytest.raises(DragomanError, match="local-only"):
        _run(depot, endpoint)
    assert not model.paths


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("`parse_args`", "parse_args"),
        ("{'name': 'FUN_00401000',}", ""),
        ('{"name": null, "variables": 3}', ""),
        ("No idea.", None),
    ],
)
def test_answers_of_small_models(text, name):
    answer = asking.read_answer(Reply(Message("assistant", text)))
    assert (answer and answer.name) == name


def test_a_header_and_a_type_archive_give_types_and_signatures(depot, tmp_path):
    from ghidra.program.model import data
    from java.io import File

    header, archive_path = tmp_path / "my depot.h", tmp_path / "stock.gdt"
    header.write_bytes(
        b"\xef\xbb\xbf#include <stdint.h>\r\n#define ROOM 8\r\n"
        b"typedef struct { uint32_t id; char tag[ROOM]; } ledger;\r\n"
        b"void open_ledger(ledger *book);\r\nint absent(void);\r\n"
    )
    archive = data.FileDataTypeManager.createFileArchive(File(str(archive_path)))
    entry = archive.startTransaction("Fill")
    prototype = data.FunctionDefinitionDataType("check_stock")
    amount = data.TypedefDataType("amount_t", data.IntegerDataType.dataType)
    prototype.setArguments(data.ParameterDefinition[:]([data.ParameterDefinitionImpl("count", amount, None)]))
    archive.addDataType(prototype, None)
    archive.endTransaction(entry, True)
    archive.save()
    archive.close()
    result, rows = _run(depot, files=[header, archive_path])
    assert result.refused == []
    review.apply(depot.workspace, [row["id"] for row in rows], depot.task)
    assert "open_ledger(ledger *book)" in depot.code("open_ledger")
    assert "check_stock(amount_t count)" in depot.code("check_stock")
    assert depot.facts.value("SELECT size FROM types WHERE name = 'ledger'") == 12
    header.write_text("struct broken { int };;; }{")
    with pytest.raises(InputError, match="C parser stopped"):
        _run(depot, files=[header])


def test_function_id_names_what_a_database_knows(saving_depot, tmp_path):
    from ghidra.feature.fid.db import FidFileManager
    from ghidra.feature.fid.service import FidService
    from ghidra.util.task import TaskMonitor
    from java.io import File
    from java.util import ArrayList

    depot, path, manager = saving_depot, tmp_path / "library.fidb", FidFileManager.getInstance()
    mix = depot.mix
    ids = depot.apply({"op": "rename", "target": mix, "value": "library_mix"})
    manager.createNewFidDatabase(File(str(path)))
    file = manager.addUserFidFile(File(str(path)))
    database, programs = file.getFidDB(True), ArrayList([depot.java.getDomainFile()])
    language = depot.java.getLanguageID()
    with suppress(TypeError):  # there is no such class before Ghidra 12.2
        language = jpype.JClass("ghidra.feature.fid.db.FidFilter")(str(language), None, None)
    FidService().createNewLibraryFromPrograms(
        database, "depot", "1", "O1", programs, None, language, None, None, TaskMonitor.DUMMY
    )
    database.saveDatabase("", TaskMonitor.DUMMY)
    database.close()
    manager.removeUserFile(file)
    depot.revert(ids)
    _, rows = _run(depot, files=[path])
    assert [(row["address"], row["after"]) for row in rows if "Function ID" in row["reason"]] == [(mix, "library_mix")]
    assert not manager.getUserAddedFiles()


def test_a_pdb_gives_names_and_signatures_but_only_to_its_own_build(tmp_path, cli):
    built = build("shelf.c", "msvc", "-g", strip=False)
    pdb, alone = built.with_suffix(".pdb"), tmp_path / "shelf without pdb" / built.name
    alone.parent.mkdir()
    alone.write_bytes(built.read_bytes())
    options = ["--analyzer", "PDB Universal=false", "--json"]
    assert "depth_of" in [row["after"] for row in cli("suggest", alone, "--from", pdb, *options).json["edits"]]
    cli("edits", "apply", alone, "--all", *options)
    assert "->depth" in cli("tool", alone, "get_function", '{"target": "depth_of"}', *options).json["code"]
    (tmp_path / "other.pdb").write_bytes(b"Microsoft C/C++ MSF 7.00")
    assert "not this build's" in cli("suggest", alone, "--from", tmp_path / "other.pdb", *options).stderr
