import pytest
from dragoman import privacy
from dragoman.errors import InputError
from dragoman.facts.file import Facts
from dragoman.search import index, meaning, question, strings, traits
from dragoman.task import Task
from support.model_server import ModelServer

QUESTIONS = [
    ("computes a CRC checksum", "by_constant", "0xedb88320"),
    ("encrypt with AES", "by_table", "AES S-box"),
    ("decode UTF-8", "by_idiom", "decodes UTF-8"),
    ("erase a file", "by_import", "calls remove"),
    ("go to the end to learn the file size", "by_argument", "SEEK_END"),
    ("print an IP address", "by_form", "IPv4"),
    ("cinnamon", "by_number", 'spell "cinnamon"'),
    ("cherries", "by_data", 'reaches "cherry"'),
    ("polishing", "before_one", '"polish"'),
    ("varnish", "before_two", '"varnish"'),
    ("engrave", "before_three", '"engrave"'),
    ("simmer", "after_one", '"simmer"'),
    ("marinate", "after_two", '"marinate"'),
    ("garnish", "after_three", '"garnish"'),
]


@pytest.mark.parametrize(("text", "function", "why"), QUESTIONS)
def test_each_kind_of_clue_finds_its_function(clues, text, function, why):
    best = clues.search(text)["rows"][0]
    assert (best["type"], best["address"]) == ("function", clues.at[function])
    assert why in best["why"]


def test_the_same_clues_work_in_a_windows_program(windows_clues):
    for text, function, _ in QUESTIONS:
        assert windows_clues.at[function] in [row["address"] for row in windows_clues.search(text, limit=3)["rows"]], (
            text
        )


@pytest.mark.parametrize(
    ("text", "function", "why"),
    [("lighthouse", "registered", "passed along with"), ("tangled parachute", "by_complaint", "is called near")],
)
def test_what_a_caller_says_describes_a_function(clues, text, function, why):
    rows = {row["address"]: row["why"] for row in clues.search(text, limit=3)["rows"]}
    assert why in rows[clues.at[function]]


def test_rows_come_best_first_and_each_says_why(clues):
    found = clues.search("delete a file", limit=5)
    scores = [row["score"] for row in found["rows"]]
    assert scores == sorted(scores, reverse=True) and 0 < len(scores) <= 5
    assert all(row["why"] for row in found["rows"]) and not found["notes"]


def test_a_weak_match_says_so(clues):
    first, *_, last = clues.search("computes a CRC checksum")["rows"]
    assert not first["why"].startswith("weak") and last["why"].startswith("weak: ")
    absent = clues.search("resolve a DNS name")
    assert all(row["why"].startswith("weak: ") for row in absent["rows"])
    assert absent["notes"][0].startswith("Every match is weak")


@pytest.mark.parametrize(
    "typed",
    ["DECODE UTF-8", "\ufeffdecode  utf8\r\n", "Decode UTF 8", "Which function decodes UTF-8?",
     "find the code that decodes utf-8", "Where does this program decode UTF-8?"],
)  # fmt: skip
def test_spellings_of_a_question_ask_the_same(typed):
    assert [term.stem for term in question.terms(typed)] == ["decod", "utf8"]


def test_a_verb_that_could_be_framing_is_kept():
    assert [term.word for term in question.terms("find a substring")] == ["find", "substring"]
    assert [term.word for term in question.terms("call a function")] == ["call", "function"]


def test_a_phrase_is_not_its_first_word():
    (log,), (log_in,) = question.terms("log"), question.terms("log in")
    assert "auth" in log_in.others and "auth" not in log.others


@pytest.mark.parametrize(("text", "cause"), [("  ", "nothing"), ("?!", "no words"), ("a " * 20_000, "limit")])
def test_a_question_that_asks_nothing_is_refused(clues, text, cause):
    with pytest.raises(InputError, match=cause):
        clues.search(text)


def test_functions_like_this_one(clues):
    rows = clues.search(clues.at["twin_one"], "similar")["rows"]
    assert rows[0]["address"] == clues.at["twin_two"] and "0x1234567" in rows[0]["why"]
    assert clues.at["twin_one"] not in [row["address"] for row in rows]
    with pytest.raises(InputError, match="no code"):
        clues.search("remove", "similar")


def test_another_process_uses_the_saved_index(clues, monkeypatch):
    expected = index.current(clues.facts, Task()).ranker.match(question.terms("checksum")).scores
    monkeypatch.delattr(strings, "gather")
    monkeypatch.delattr(traits, "update")
    loaded = index.current(Facts(clues.facts.path), Task()).ranker
    assert (loaded.match(question.terms("checksum")).scores == expected).all()


def test_a_program_with_no_functions_has_no_matches(clues, tmp_path):
    empty = Facts(tmp_path / "facts.sqlite")
    empty.set_meta("about", clues.facts.meta("about"))
    assert index.current(empty, Task()).ranker.clues.whys == []


def _best(program, text):
    found = program.tool("search_program", text=text)
    return found["rows"][0] if found["rows"] else {}, found.get("notes", [])


def test_it_answers_before_there_is_pseudo_c_and_says_so(vault):
    vault.workspace.waits_for_details = False
    best, notes = _best(vault, "checks a password")
    assert best["address"] == vault.using("wrong password")
    assert notes[0].startswith("Partial: ") and not vault.facts.column("SELECT function FROM code")
    vault.workspace.fill_details(vault.facts.without_details(), vault.task)
    assert _best(vault, "checks a password")[1] == []


def test_names_and_comments_count_at_once_and_the_index_equals_a_rebuilt_one(vault, tmp_path):
    first, second = vault.using("vault home"), vault.using("unknown command")
    assert _best(vault, "walrus")[0].get("address") != first
    vault.apply({"op": "rename", "target": first, "value": "feedTheWalrus"})
    best, notes = _best(vault, "walruses")
    assert (best["address"], best["name"], notes) == (first, "feedTheWalrus", [])
    assert vault.facts.pending()  # so the answer did not wait for the decompiler
    vault.apply({"op": "comment", "target": second, "value": "Tunes the harpsichord."})
    assert _best(vault, "harpsichord")[0]["address"] == second
    vault.apply({"op": "rename", "target": second, "variable": "param_1", "value": "pelican_count"})
    assert "variable pelican_count" in _best(vault, "pelicans")[0]["why"]
    vault.apply({"op": "rename", "target": first, "value": "plain"})
    assert "name" not in _best(vault, "walrus")[0].get("why", "")

    vault.workspace.need_all_details(vault.task)
    kept, copy = index.current(vault.facts, vault.task).ranker, Facts(tmp_path / "copy.sqlite")
    vault.facts.copy_to(copy)
    copy.execute("DROP TABLE search_cache")
    terms = question.terms("tune the harpsichord and check a password")
    assert kept.match(terms).scores == pytest.approx(index.current(copy, Task()).ranker.match(terms).scores, abs=1e-5)


def test_a_patch_is_followed(open_program):
    program = open_program("clues.c")
    assert "0xedb88320" in _best(program, "crc polynomial")[0]["why"]
    for row in program.tool("search_program", text="20 83 b8 ed", mode="bytes", limit=99)["rows"]:
        program.apply({"op": "patch", "target": row["address"], "bytes": "21"})
    assert "0xedb88320" not in str(program.tool("search_program", text="crc polynomial"))


def test_the_endpoints_embeddings_reorder_the_best_matches(clues, monkeypatch):
    usual = [hit.address for hit in meaning.by_meaning(clues.workspace, "file", 10, Task()).hits]
    favourite = (
        meaning.by_meaning(clues.workspace, "file", 10, Task()).hits[1].why.removeprefix("weak: ").partition(";")[0]
    )

    def embed(texts, task):
        return [[1, 0] if text == "file" or favourite in text else [0, 1] for text in texts]

    monkeypatch.setattr(clues.workspace, "embedder", embed)
    assert meaning.by_meaning(clues.workspace, "file", 10, Task()).hits[0].address == usual[1]


def test_embeddings_go_to_the_endpoint_only_when_asked_and_allowed(vault, cli, monkeypatch):
    from dragoman.endpoints import Endpoint
    from dragoman.settings import save_settings

    vault.workspace.need_all_details(vault.task)
    asked = "search", vault.binary, "checks a password", "--json"
    assert "embedding_model" in cli(*asked, "--rerank").stderr
    with ModelServer(routes={"/v1/embeddings": {"data": []}}) as server:
        save_settings(api_base=server.url, embedding_model="small")
        usual = cli(*asked).json
        assert server.paths == []
        failed = cli(*asked, "--rerank")
        assert server.paths == ["/v1/embeddings"]
        assert failed.json == usual and "without the embedding model" in failed.stderr

        privacy.set_local_only(vault.workspace.build, True)
        monkeypatch.setattr(Endpoint, "is_local", False)
        assert "local-only" in cli(*asked, "--rerank").stderr
        assert server.paths == ["/v1/embeddings"]
