from dragoman.scripts.library import Library


def runner(program):
    return lambda script, /, **arguments: program.tool("run_script", name=script, arguments=arguments)["result"]


def test_scripts_that_survey_a_program(vault):
    run, check, main = runner(vault), vault.using("wrong password"), vault.using("usage")
    assert any('"VAULT_HOME"' in row["arguments"] for row in run("call_arguments", target="getenv"))
    assert f"{check}\n    printf import\n    strcmp import" in run("call_tree", target=main)
    assert main in run("call_tree", target=check, callers=True).split("\n")[1]
    (counter,) = vault.query(f"/function[@address == {check}]/writes::datavar")
    assert any("write" in row["access"] for row in run("global_accesses", target=counter["address"]))
    assert [row["callers"] >= 1 for row in run("common_helpers", count=2)] == [True, True]
    assert run("computed_formats") == []
    paired = {row["called"]: row["address"] for row in run("name_from_tables", preview=True)}
    assert (paired["remember"], paired["home"]) == (vault.using("remembered"), vault.using("VAULT_HOME"))
    assert len(Library(vault.workspace).all()) >= 10


def test_scripts_that_uncover_what_is_hidden(open_program):
    loader = open_program("loader.c", "elf", "-Wl,--no-gc-sections")
    run, resolver = runner(loader), loader.using("resolving")
    assert [(row["api"], row["hash"]) for row in run("api_hashes")] == [
        ("LoadLibraryA", "ROR13"),
        ("GetProcAddress", "CRC32"),
    ]
    assert [row["texts"] for row in run("stack_strings")] == [["/tmp/.cfg"], ["code.bc"]]
    (hidden,) = loader.query("/string[contains(@value, '9544?9.z')]")
    best = run("xor_decode", address=hidden["address"], length=27)[0]
    assert best == {"key": "5a", "text": "connect to the second stage"}
    assert run("xor_decode", address=hidden["address"], length=27, key="0x5A") == [best]
    assert [row["function"] for row in run("computed_formats")] == [
        loader.tool("get_function", target=loader.using("echoed"))["name"]
    ]
    assert [(row["file"], row["functions"]) for row in run("source_files")] == [("src/loader.c", 2)]
    unreferenced = [row["address"] for row in run("unreferenced_functions")]
    assert loader.using("never called") in unreferenced
    assert resolver not in unreferenced

    def proposed(result):
        return {row["address"]: row["after"] for row in result["proposals"]}

    names = proposed(run("name_from_logging", logger=loader.using("logged"), position=2))
    assert names == {resolver: "resolve_imports", loader.using("opening"): "open_config"}
    handlers = {loader.using("started"): "on_begin", loader.using("stopped"): "on_finish"}
    assert proposed(run("name_from_tables", prefix="on_")) == handlers
