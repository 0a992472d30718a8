import codecs
import os
import shutil
import zipfile
from html.parser import HTMLParser
from pathlib import Path

import pytest
from dragoman.edits import log, review
from dragoman.evidence.document import markdown_text
from dragoman.evidence.notebook import Notebook
from dragoman.reports.archive import export_archive
from dragoman.reports.pages import Section, Table, as_markdown
from dragoman.reports.report import export_report
from dragoman.store.scripts import PROGRAM, Script, Shelf
from dragoman.task import Task
from dragoman.tools.call import Call
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support import analyst
from support.programs import build
from support.queries import Reader

HOSTILE = '<img src=//example.com/x onerror=alert(1)> ![x](http://example.com/y) </svg>|"\x1b[2J'


@pytest.fixture
def worked(vault):
    """A program with some of everything that can be stored."""
    checker, store = vault.using("wrong password"), vault.workspace.store
    vault.apply({"op": "rename", "target": checker, "value": "check_password"})
    (pending,) = vault.propose({"op": "comment", "target": checker, "value": HOSTILE.replace("\x1b", "")})
    with vault.workspace.editing(Task()) as engine, analyst.transaction(engine._program) as java:
        by_hand = java.getFunctionManager().getFunctionAt(java.parseAddress(vault.using("remembered"))[0])
        by_hand.setName("<b>remember</b>", analyst._user())
    chat = store.chats.create("Passwords")
    store.chats.append(chat, "user", "what is checked?")
    store.chats.append(chat, "tool", "proposed", name="edit_binary", arguments="{}", proposals=[pending])
    store.chats.append(chat, "assistant", "A password.", status="complete")
    vault.tool(
        "manage_binary_index", action="add", name="Input", query="/import[@name == 'strcmp']/called-by::function"
    )
    vault.tool("manage_binary_index", action="add", name="Input", targets=[checker], metadata={"note": HOSTILE})
    Notebook(vault.workspace).add(text=f"The password is fixed: [function:{checker}] {HOSTILE}")
    Shelf(store, PROGRAM).save(Script("count", "Counts.", "1"))
    store.set_preference("allowed_hosts", ["models.example.com"])
    return vault


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_report(worked, tmp_path):
    folder = Path(os.environ.get("DRAGOMAN_SCREENSHOTS", tmp_path))
    for name in ("report.html", "report.MD"):
        export_report(Call(worked.workspace, Task()), folder / name)
    html, markdown = ((folder / name).read_text("utf-8") for name in ("report.html", "report.MD"))
    assert "```mermaid" in markdown
    assert "svg" in Page(html).tags
    for page in (Page(html), Page(MarkdownIt("gfm-like", {"linkify": False}).render(markdown))):
        for expected in ("Mitigations", "RELRO", "<b>remember</b>", "The password is fixed", "Code map of Input",
                         "check_password", "applied", "<img src=//example.com/x", "\\x1b[2J"):  # fmt: skip
            assert expected in page.text
        assert not page.tags & {"img", "script", "link", "iframe"}
        ids = {f"#{value}" for name, value in page.attributes if name == "id"}
        assert {value for name, value in page.attributes if name in ("href", "src")} <= ids


PIECES = [*"\\`*_[]()<>!#+-=.|~&$: ab", "12", "[import:__gmon_start__]", "[data:0x10]", "://", "&lt;"]


@given(st.lists(st.sampled_from(PIECES), min_size=1).map("".join).filter(str.strip))
@example("[import:__gmon_start__]")
@example("12. twelve")
@example(" # a heading")
def test_any_text_stays_text_in_markdown(text):
    page = Page(MarkdownIt("gfm-like", {"linkify": False}).render(markdown_text(text)))
    assert (page.tags, page.text.strip()) == ({"p"}, text.strip())


def test_cells_keep_their_digits_and_become_no_links():
    table = Table([{"value": 1234567.5}, {"value": "www.example.com and http://example.com"}])
    written = as_markdown("Title", "", [Section("Indexes", [table])])
    assert "| 1234567.5 |" in written and r"| www\.example.com and http\://example.com |" in written


def contents(program):
    store = program.workspace.store
    return {
        "edits": [(row["id"], row["status"], row["after"]) for row in log.rows(program.workspace, store.edits.all())],
        "chats": [(chat.title, [(m.text, m.data) for m in store.chats.branch(chat.id)]) for chat in store.chats.all()],
        "index": program.tool("manage_binary_index", action="show", name="Input")["rows"],
        "sources": [index.query for index in store.indexes.all()],
        "notebook": [entry.text for entry in Notebook(program.workspace).select()],
        "scripts": [script[:3] for script in Shelf(store, PROGRAM).all()],
        "names": program.tool("search_binary", query="/function[@named]")["rows"],
    }


def test_an_archive_restores_whole_elsewhere_and_merges_where_there_is_work(
    worked, cli, analysed, tmp_path, monkeypatch
):
    archive, before = tmp_path / "vault archive.zip", contents(worked)
    export_archive(Call(worked.workspace, Task()), archive)
    assert cli("import", archive, "--json").json["added"] == {}
    assert contents(worked) == before
    projects = worked.workspace.location.project.parents[1]
    worked.workspace.close()

    monkeypatch.setenv("DRAGOMAN_HOME", str(tmp_path / "new machine"))
    assert cli("import", archive, "--json").json["program_restored"]
    restored = Reader(build())
    assert contents(restored) == before
    assert restored.workspace.store.preference("allowed_hosts") is None
    assert not restored.workspace.location.is_untouched()
    assert review.revert(restored.workspace, [1], Task())[0]["status"] == "reverted"
    restored.workspace.close()

    monkeypatch.setenv("DRAGOMAN_HOME", str(tmp_path / "colleague"))
    other = Reader(build())
    assert other.workspace.location.project.parents[1] != projects
    store, checker = other.workspace.store, other.using("wrong password")
    other.tool("edit_binary", edits=[{"op": "comment", "target": "entry", "value": "mine"}])
    other.tool("manage_binary_index", action="add", name="input", targets=[checker], metadata={"note": "mine"})
    store.chats.append(store.chats.create("Mine"), "user", "hello")
    Shelf(store, PROGRAM).save(Script("count", "Mine.", "2"))
    merged = cli("import", build(), archive, "--json").json
    assert not merged["program_restored"]
    assert "1 are pending here" in " ".join(merged["notes"])
    after = contents(other)
    assert [edit[:2] for edit in after["edits"]] == [(1, "pending"), (2, "pending"), (3, "pending")]
    assert dict(after["chats"])["Passwords"][1][1]["proposals"] == [3]
    assert [row.get("note") for row in after["index"]] == ["mine", None]
    assert after["scripts"] == [("count", "Mine.", "2"), ("count_2", "Counts.", "1")]
    assert cli("import", archive, build(), "--json").json["added"] == {}
    assert review.apply(other.workspace, [2], Task())[0]["status"] == "applied"
    other.workspace.close()


def test_a_bad_archive_changes_nothing(worked, cli, analysed, tmp_path):
    good, before = tmp_path / "good.zip", contents(worked)
    export_archive(Call(worked.workspace, Task()), good)

    def altered(member, old, new):
        with zipfile.ZipFile(good) as source, zipfile.ZipFile(tmp_path / "bad.zip", "w") as target:
            for name in source.namelist():
                target.writestr(name, source.read(name).replace(old, new) if name == member else source.read(name))
        return tmp_path / "bad.zip"

    def refusal(*arguments):
        ran = cli("import", *arguments)
        assert ran.status == 2
        return ran.stderr

    (tmp_path / "cut.zip").write_bytes(good.read_bytes()[:5000])
    assert "cut off" in refusal(tmp_path / "cut.zip")
    assert "not a file" in refusal(tmp_path / "absent.zip")
    assert "newer Dragoman" in refusal(altered("dragoman-archive.json", b'"format": 1', b'"format": 2'))
    assert "damaged (dragoman-archive.json format" in refusal(altered("dragoman-archive.json", b": 1,", b": null,"))
    assert "damaged" in refusal(altered("store.json", b'"role": "user"', b'"role": 7'))
    assert "damaged" in refusal(altered("store.json", b'"chat": 1', b'"chat": 9'))
    assert "another build" in refusal(good, analysed(build("shapes.cpp")))
    for offset, value, cause in ((8, 1, "password"), (10, 9, "compressed in an unusual way")):  # 9 is Deflate64
        data = bytearray(good.read_bytes())
        data[data.rindex(b"PK\1\2") + offset] = value
        (tmp_path / "odd.zip").write_bytes(data)
        assert cause in refusal(tmp_path / "odd.zip")

    shutil.unpack_archive(good, folder := tmp_path / "unpacked")
    assert "has been unpacked" in refusal(folder)
    for member in folder.glob("*.json*"):
        member.write_bytes(codecs.BOM_UTF8 + member.read_bytes().replace(b"\n", b"\r\n"))
    zipped_again = shutil.make_archive(str(tmp_path / "again"), "zip", tmp_path, folder.name)
    assert cli("import", zipped_again, "--json").json["added"] == {}
    assert contents(worked) == before
