import pytest
from dragoman.errors import InputError
from dragoman.reports import mermaid


def graph(program, **arguments):
    result = program.tool("get_call_graph", **arguments)
    names = {node["address"]: node["name"] for node in result["nodes"]}
    return result, {(names[edge["caller"]], names[edge["callee"]], edge.get("how")) for edge in result["edges"]}


def test_calls_around_a_function(courier):
    _, edges = graph(courier, target="hash_name", direction="callers")
    assert {edge[:2] for edge in edges} == {
        ("hash_session", "hash_name"),
        ("check_licence", "hash_name"),
        ("login", "hash_session"),
        ("login", "check_licence"),
    }
    result, edges = graph(courier, target="login", depth=5, max_nodes=4)
    assert len(result["nodes"]) == 4
    assert ("main", "login", None) in edges
    assert "did not fit" in result["notes"][0]


def test_paths(courier):
    result, _ = graph(courier, target="main", to="recv")
    assert {row["path"] for row in result["paths"]} == {
        "main -> login -> read_name -> recv",
        "main -> serve -> peek -> recv",
        "main -> serve -> read_packet -> recv",
    }
    assert graph(courier, target="main", to="parse_body")[1] == {
        ("main", "serve", None),
        ("serve", "parse_body", "inferred"),
    }
    result, _ = graph(courier, target="peek", to="main")
    assert result["paths"] == []
    assert "through a pointer still may" in result["notes"][0]


def test_code_map(courier):
    query = "/at('main', 'hash_name') | /string[@value ~= '^licence'] | /call[@name == 'system']"
    courier.tool("manage_binary_index", action="add", name="Mapped", query=query)
    try:
        result, edges = graph(courier, index="mapped")
    finally:
        courier.workspace.store.indexes.delete(courier.workspace.store.indexes.get("Mapped"))
    assert edges == {
        ("main", "check_licence", "via 1"),
        ("main", "fetch_update", "via 1"),
        ("main", "hash_name", "via 2"),
        ("check_licence", "hash_name", None),
    }
    assert {node["name"]: node.get("entries") for node in result["nodes"]}["fetch_update"][0] == "system"
    with pytest.raises(InputError, match="Give `target`"):
        courier.tool("get_call_graph")


def test_a_chart_leads_to_what_it_names(courier):
    peek, login = (courier.query(f"/at('{name}')")[0]["address"] for name in ("peek", "login"))
    chart = f'graph TD\nA["looks ahead<br>[function:{peek}]"] --> B[login(session)] --> C[Done] --> D[0xdeadbeef0]'
    nodes = mermaid.link_to_program(mermaid.parse(chart), courier.facts).nodes
    assert [node.address for node in nodes.values()] == [peek, login, "", ""]
    written = courier.tool("get_call_graph", target="peek", depth=1, format="mermaid")["mermaid"]
    assert all(node.address for node in mermaid.link_to_program(mermaid.parse(written), courier.facts).nodes.values())
