"""Reads and writes Mermaid flowcharts. Styles and click actions are passed over, so a chart loads and runs nothing."""

import html
import re
from contextlib import suppress

from dragoman.citations import BRACKET
from dragoman.errors import InputError
from dragoman.facts.file import Facts
from dragoman.facts.targets import resolve
from dragoman.reports.graph import MOST_EDGES, MOST_NODES, Edge, Graph, Node
from dragoman.text import one_line

LONGEST_CHART = 50_000

_HEADER = re.compile(r"\s*(?:flowchart|graph)(?:-elk)?\b[ \t]*(?P<direction>T[DB]|BT|LR|RL)?\b", re.I)
_PREAMBLE = re.compile(r"\A\s*---\n.*?\n---\n|^[ \t]*%%[^\n]*", re.S | re.M)
_SKIPPED = re.compile(
    r"[\s;]+|%%.*|(?:classDef|class|style|linkStyle|click|direction|accTitle|accDescr)[ \t:]+(?![-=~&])[^\n;]*"
    r"|subgraph\b.*|end(?=[ \t]*(?:[;\n]|\Z))"
)
_ID = re.compile(r"[ \t]*(?P<id>(?:[\w$?]|::(?=\w)(?<!:::)|[.@-](?=\w))+)[ \t]*")
_AFTER_NODE = re.compile(r"(?::::[\w-]+)?[ \t]*(?P<more>&)?")
_LINK = re.compile(
    r"""[ \t]*(?P<back><|[ox](?=[-=]{2}))?
    (?:(?P<line>-{2,}[>ox](?<![ox](?=\w))|-{3,}|={2,}[>ox]|={3,}|-\.+-[>ox]?|~{3,}|->)
      |(?:--|==|-\.)[ \t]*(?P<inner>[^\n]{1,200}?)[ \t]*(?P<rest>-{2,}[>ox]|-{3,}|={2,}[>ox]|={3,}|\.+-[>ox]?))
    (?:[ \t]*\|(?P<label>"[^"]*"|[^|\n]*)\|)?\s*""",
    re.X,
)
_CLOSERS = {"[": "]", "(": ")", "{": "}", ">": "]"}
_SHAPES = {"(": "round", "{": "diamond"}
_FORMATTING = re.compile(r"</?(?:b|i|u|em|strong|code|small)>|\bfa:fa-[\w-]+ ?", re.I)
# Mermaid reads a label as Markdown, and finds links and icons in it. An underscore that ends a word closes emphasis.
_MARKS = re.compile(r"[^\w .,:;=+/()-]|_(?!_*[^\W_])|:(?=//|fa-)")
_ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{3,}\b")


def parse(text: str) -> Graph:
    """Subgraphs are flattened."""
    if len(text) > LONGEST_CHART:
        raise InputError(f"The chart is over the limit of {LONGEST_CHART:,} characters.")
    text = _PREAMBLE.sub("", text.removeprefix("\ufeff").replace("\r\n", "\n"))
    if not (header := _HEADER.match(text)):
        raise InputError("Only flowcharts are drawn: those that start with `flowchart` or `graph`.")
    graph, at = Graph(direction=(header["direction"] or "TD").upper().replace("TB", "TD")), header.end()
    while at < len(text):
        at = skipped.end() if (skipped := _SKIPPED.match(text, at)) else _statement(graph, text, at)
    if not graph.nodes:
        raise InputError("The chart has no nodes.")
    return graph


def _unreadable(text: str, at: int) -> InputError:
    line = text[text.rfind("\n", 0, at) + 1 :].partition("\n")[0]
    return InputError(f"This line of the chart is not Mermaid: {one_line(line.strip(), 80)}")


def _statement(graph: Graph, text: str, at: int) -> int:
    sources, at = _nodes(graph, text, at)
    while link := _LINK.match(text, at):
        targets, at = _nodes(graph, text, link.end())
        line, label = link["line"] or link["rest"], _label(link["label"] or link["inner"] or "")
        heads = (line[-1] in ">ox") + bool(link["back"])
        if len(graph.edges) + len(sources) * len(targets) > MOST_EDGES:
            raise InputError(f"The chart has over {MOST_EDGES} edges, which is too many to draw.")
        if "~" not in line:
            graph.edges += [Edge(source, target, label, "." in line, heads) for source in sources for target in targets]
        sources = targets
    if at < len(text) and text[at] not in "\n;%":
        raise _unreadable(text, at)
    return at


def _nodes(graph: Graph, text: str, at: int) -> tuple[list[str], int]:
    """One node, or several joined by &."""
    found = []
    while True:
        if not (named := _ID.match(text, at)):
            raise _unreadable(text, at)
        node, at = graph.nodes.setdefault(named["id"], Node(named["id"], named["id"])), named.end()
        if len(graph.nodes) > MOST_NODES:
            raise InputError(f"The chart has over {MOST_NODES} nodes, which is too many to draw.")
        if text.startswith("@{", at):
            end = _closing(text, at + 1)
            label = re.search(r'label:\s*("[^"]*"|[^,}]*)', text[at:end])
            node.label, at = _label(label[1]) if label else node.label, end + 1
        elif text[at : at + 1] in _CLOSERS:
            end = _closing(text, at)
            node.label, node.shape, at = _label(_unwrapped(text[at + 1 : end])), _SHAPES.get(text[at], "box"), end + 1
        found.append(node.id)
        after = _AFTER_NODE.match(text, at)
        assert after
        at = after.end()
        if not after["more"]:
            return found, at


def _closing(text: str, start: int) -> int:
    """Brackets inside a label are let through if they pair up, since models seldom quote them."""
    closer, depth = _CLOSERS[text[start]], 1
    opener = "[" if closer == "]" else text[start]
    for mark in re.compile(r'"[^"]*"|[\[\](){}\n]').finditer(text, start + 1):
        depth += (mark[0] == opener) - (mark[0] == closer)
        if not depth:
            return mark.start()
    raise _unreadable(text, start)


def _unwrapped(inner: str) -> str:
    """Without the inner brackets of shapes such as ([stadium]), [(cylinder)] and [/slanted/]."""
    while len(inner) > 1 and inner[0] + inner[-1] in ("()", "[]", "{}", "//", "\\\\", "/\\", "\\/"):
        if BRACKET.fullmatch(inner):
            break
        inner = inner[1:-1]
    return inner


def _label(raw: str) -> str:
    text = raw.strip()
    text = text[1:-1].strip("`") if len(text) > 1 and text[0] == text[-1] == '"' else text
    text = _FORMATTING.sub("", re.sub(r"<br\s*/?>|\\n", "\n", text, flags=re.I))
    text = re.sub(r"(?<!&)#(\d{1,7}|[a-z]{2,8});", lambda code: f"&{'#' * code[1].isdigit()}{code[1]};", text)
    return html.unescape(text).strip()


def link_to_program(graph: Graph, facts: Facts) -> Graph:
    """A node leads to the first address in its label, or to what its label or id names."""
    for node in graph.nodes.values():
        words, addresses = re.findall(r"\w+", node.label), _ADDRESS.findall(node.label)
        first_line = re.sub(r"\(.*", "", node.label.partition("\n")[0]).strip()
        names = [first_line, *(word for word in words if "_" in word), *([node.id] if len(node.id) > 2 else [])]
        known = [name for name in names if name.startswith(("FUN_", "DAT_")) or _is_name(facts, name)]
        for candidate in [*addresses, *known][:3]:
            with suppress(InputError):
                node.address = node.address or facts.addresses.format(resolve(facts, candidate))
    return graph


def _is_name(facts: Facts, text: str) -> bool:
    name = text.encode("utf-8", "replace").decode().rpartition("::")[2]
    return bool(facts.value("SELECT 1 FROM symbols WHERE name IN (?, ?) LIMIT 1", (name, f"_{name}")))


def write(graph: Graph) -> str:
    def quoted(*lines: str) -> str:
        safe = (_MARKS.sub(lambda mark: f"#{ord(mark[0])};", one_line(line, 120)) for line in lines)
        return '"' + "<br>".join(safe) + '"'

    ids = {key: f"n{number}" for number, key in enumerate(graph.nodes)}
    lines = [f"flowchart {graph.direction}"]
    for key, node in graph.nodes.items():
        opener = "(" if node.kind == "import" or node.shape == "round" else "{" if node.shape == "diamond" else "["
        label = quoted(*node.label.split("\n"), *node.details)
        lines.append(f"  {ids[key]}{opener}{label}{_CLOSERS[opener]}")
    for edge in graph.edges:
        shaft = "-.-" if edge.dashed else "--" if edge.heads else "---"
        line = (shaft, f"{shaft}>", f"<{shaft}>")[edge.heads]
        label = f"|{quoted(edge.label)}|" if edge.label else ""
        lines.append(f"  {ids[edge.source]} {line}{label} {ids[edge.target]}")
    return "\n".join(lines)
