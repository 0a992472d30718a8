"""A graph as plain data, whether it came from the facts or from a Mermaid flowchart."""

from dataclasses import dataclass, field

MOST_NODES = 200
MOST_EDGES = 600


@dataclass
class Node:
    id: str
    label: str
    address: str = ""  # where a click leads
    details: list[str] = field(default_factory=list)  # lines under the label
    kind: str = "plain"  # or focus, import
    shape: str = "box"  # or round, diamond


@dataclass
class Edge:
    source: str
    target: str
    label: str = ""
    dashed: bool = False
    heads: int = 1  # 0 for a plain line, 2 for both ways


@dataclass
class Graph:
    title: str = ""
    nodes: dict[str, Node] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
    direction: str = "LR"  # or RL, TD, BT
    notes: list[str] = field(default_factory=list)
