import contextlib
from itertools import combinations
from xml.etree import ElementTree

import pytest
from dragoman.errors import InputError
from dragoman.reports import mermaid
from dragoman.reports.graph import Edge, Graph, Node
from dragoman.reports.layout import lay_out
from dragoman.reports.svg import as_svg
from hypothesis import given, settings
from hypothesis import strategies as st


def edges(text):
    graph = mermaid.parse(text)
    return [(graph.nodes[e.source].label, graph.nodes[e.target].label, e.label, e.dashed, e.heads) for e in graph.edges]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("A-->B", [("A", "B", "", False, 1)]),
        ("read-file --- x.y", [("read-file", "x.y", "", False, 0)]),
        ("A---order", [("A", "order", "", False, 0)]),
        ("A -.-> B ==> C", [("A", "B", "", True, 1), ("B", "C", "", False, 1)]),
        ("A -->|yes| B; A -- no way --> C", [("A", "B", "yes", False, 1), ("A", "C", "no way", False, 1)]),
        ('A -. "maybe" .-> B', [("A", "B", "maybe", True, 1)]),
        ("A <--> B", [("A", "B", "", False, 2)]),
        ("A & B --x C", [("A", "C", "", False, 1), ("B", "C", "", False, 1)]),
        ("A[main(argc, argv[])] --> B{len > 64?}", [("main(argc, argv[])", "len > 64?", "", False, 1)]),
        ('A(["a ] #quot;b#quot;<br/>c"]):::hot --> B[(store)]', [('a ] "b"\nc', "store", "", False, 1)]),
        ('A@{ shape: rect, label: "new" } --> B((end))', [("new", "end", "", False, 1)]),
        ("net::send --> 发送[<b>好</b>] %% why", [("net::send", "好", "", False, 1)]),
        ("subgraph one [Title]\n direction LR\n endpoint --> style\nend", [("endpoint", "style", "", False, 1)]),
        ('classDef hot fill:#f00\nclick A "https://example.com"\nA ~~~ B\nA --> A', [("A", "A", "", False, 1)]),
    ],
)
def test_mermaid_as_models_write_it(statement, expected):
    assert edges(f"flowchart LR\n  {statement}\n") == expected
    assert (
        edges(f"\ufeff---\ntitle: T\n---\n%%{{init: {{}}}}%%\ngraph TB;{statement}".replace("\n", "\r\n")) == expected
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sequenceDiagram\nA->>B: hello", "Only flowcharts"),
        ("graph TD\nA --> B[still being writ", "not Mermaid: A --> B"),
        ("graph TD", "no nodes"),
        ("graph TD\n" + "\n".join(f"n{n}" for n in range(201)), "over 200 nodes"),
        ("graph TD\n" + " --> ".join([" & ".join("abcdefghijklmnopqrstuvwxyz")] * 2), "over 600 edges"),
        ("graph TD\nA[" + "(" * 60_000, "50,000 characters"),
    ],
    ids=range(6),
)
def test_what_cannot_be_drawn_says_why(text, message):
    with pytest.raises(InputError, match=message):
        mermaid.parse(text)


@given(st.lists(st.sampled_from([*'Ab[](){}>|"&;\n -.=~@#', "-->", "--", ":::", "<br>", "end", "#0;"])).map("".join))
def test_any_text_is_drawn_or_refused(text):
    with contextlib.suppress(InputError):
        ElementTree.fromstring(as_svg(lay_out(mermaid.parse(f"graph LR\n{text}"))))


LABELS = st.text('ab <>&"#;|[]`好', min_size=1, max_size=40).map(str.strip).filter(bool)


@st.composite
def graphs(draw):
    nodes = {str(n): Node(str(n), label) for n, label in enumerate(draw(st.lists(LABELS, min_size=1, max_size=12)))}
    ends = st.sampled_from(sorted(nodes))
    links = st.builds(Edge, ends, ends, st.just("") | LABELS, st.booleans(), st.integers(0, 2))
    return Graph("", nodes, draw(st.lists(links, max_size=20)), draw(st.sampled_from(["LR", "RL", "TD", "BT"])))


def holds(box, point, slack):
    return (
        box.x - slack <= point[0] <= box.x + box.width + slack
        and box.y - slack <= point[1] <= box.y + box.height + slack
    )


@settings(max_examples=120)
@given(graphs())
def test_boxes_never_overlap_and_arrows_join_them(graph):
    drawing = lay_out(graph)
    boxes = {box.node.id: box for box in drawing.boxes if box.node}
    assert boxes.keys() == graph.nodes.keys()
    for box in drawing.boxes:
        assert 0 <= box.x <= drawing.width - box.width and 0 <= box.y <= drawing.height - box.height
    for one, other in combinations(drawing.boxes, 2):
        apart_in_x = one.x + one.width <= other.x or other.x + other.width <= one.x
        assert apart_in_x or one.y + one.height <= other.y or other.y + other.height <= one.y
    for arrow in drawing.arrows:
        assert holds(boxes[arrow.edge.source], arrow.curve[0], 1) and holds(
            boxes[arrow.edge.target], arrow.curve[-1], 1
        )
        assert not any(holds(box, point, -1) for box in boxes.values() for point in arrow.curve[::3])
    texts = [element.text for element in ElementTree.fromstring(as_svg(drawing)).iterfind(".//{*}text")]
    assert texts == [line for box in drawing.boxes for line in box.lines]
    labels = {key: node.label for key, node in graph.nodes.items()}
    assert edges(mermaid.write(graph)) == [
        (labels[e.source], labels[e.target], e.label, e.dashed, e.heads) for e in graph.edges
    ]


@pytest.mark.parametrize(
    ("label", "written"),
    [
        ("__libc_start_main", "__libc_start_main"),
        ("__gmon_start__", "__gmon_start#95;#95;"),
        ("*a* fa:fa-bomb http://localhost", "#42;a#42; fa#58;fa-bomb http#58;//localhost"),
    ],
)
def test_a_label_is_no_markup_in_mermaid(label, written):
    chart = mermaid.write(Graph(nodes={"a": Node("a", label)}))
    assert chart.endswith(f'n0["{written}"]') and mermaid.parse(chart).nodes["n0"].label == label
