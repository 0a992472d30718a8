import re

from dragoman.agent.prompting import prompt
from dragoman.tools import registry


def test_the_system_prompt_names_only_tools_that_exist():
    program = {"name": "a", "format": "ELF", "language": "x86", "functions": 1, "entry_points": []}
    named = set(re.findall(r"\b[a-z]+(?:_[a-z]+)+\b", prompt("system", program=program, limits=[])))
    assert {"decode_strings", "diff_builds"} <= named <= set(registry.names())
