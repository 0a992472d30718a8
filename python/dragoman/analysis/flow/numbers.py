"""Judges arithmetic: a size that can wrap before it is allocated, and a divisor that can be zero."""

import math
from collections.abc import Iterator

from dragoman.analysis.flow.buffers import UNBOUNDED, Verdict, as_amount
from dragoman.analysis.flow.checks import Checks, unknowns
from dragoman.analysis.flow.linear import Linear, lower, upper
from dragoman.analysis.flow.ranges import Ranges
from dragoman.analysis.flow.records import Duty
from dragoman.analysis.flow.values import EXTENSIONS, Node, Value, bare

_LONGEST_STRING = 1 << 30


def judge_allocation(ranges: Ranges, checks: Checks, duty: Duty, sizes: list[Value], size: Linear, at: Node) -> Verdict:
    facts = ranges.facts(ranges.guards.at(at.block))
    atoms = unknowns([size], facts)
    found = (*duty.checks, *checks.on_size(atoms, at))
    steps = [step for value in sizes for step in _steps(value, 0)]
    wrapping = next((step for step in steps if _wraps(ranges, step, facts)), None)
    is_free = any(atom.kind not in ("length", "turns") for atom in atoms) and upper(size, facts, UNBOUNDED) == math.inf
    if wrapping:
        action = {"MULT": "multiplication", "ADD": "addition", "SUBPIECE": "narrowing"}[wrapping.op]
        verdict = Verdict("wraps", f"a {8 * wrapping.size}-bit {action} in its size can overflow", found)
    elif is_free and any(step.op == "MULT" for step in steps):
        verdict = Verdict("may-exceed", "its size is a multiple of a number that nothing limits", found)
    elif is_free:
        verdict = Verdict("unlimited", "nothing limits its size", found)
    else:
        limited = checks.on_size(atoms, at, constants_too=True)
        return Verdict("fits", "its size cannot overflow", tuple(limited)) if limited else Verdict("")
    amount = None if wrapping else as_amount(size)
    return (
        verdict._replace(duty=duty._replace(ends=(amount,), checks=found, depth=duty.depth + 1)) if amount else verdict
    )


def _steps(value: Value, depth: int) -> Iterator[Value]:
    """The arithmetic that gives a size."""
    if value.op == "SUBPIECE" or (value.op in ("MULT", "ADD") and value.size >= 4):
        yield value
    if value.op in ("MULT", "ADD", "SUBPIECE", *EXTENSIONS) and depth < 6:
        for arg in value.args:
            yield from _steps(arg, depth + 1)


def _wraps(ranges: Ranges, step: Value, facts: list[Linear]) -> bool:
    if step.op == "SUBPIECE":
        is_sum = bare(step).op in ("ADD", "MULT") and not step.args[1].const
        return step.size < 4 and is_sum and _largest(ranges, step.args[0], facts) >= 256**step.size
    if step.op == "ADD" and step.args[1].signed < 0:
        return False
    left, right = (_largest(ranges, arg, facts) for arg in step.args)
    return (left * right if step.op == "MULT" else left + right) >= 256**step.size


def _largest(ranges: Ranges, value: Value, facts: list[Linear]) -> float:
    if value.const is not None:
        return value.const
    sum_ = ranges.of(value)
    if all(atom.kind in ("length", "turns") or atom.high < math.inf for atom in sum_.terms):
        return min(upper(sum_, facts), _LONGEST_STRING) if sum_.highest == math.inf else upper(sum_, facts)
    if value.op in EXTENSIONS:
        return _largest(ranges, value.args[0], facts)
    if value.op in ("ADD", "MULT") and value.args[1].signed >= 0:
        left, right = (_largest(ranges, arg, facts) for arg in value.args)
        return min(left * right if value.op == "MULT" else left + right, 256**value.size - 1)
    return min(upper(sum_, facts), 256**value.size - 1) if lower(sum_, facts, 0) >= 0 else 256**value.size - 1


def may_be_zero(ranges: Ranges, divisor: Value, at: Node) -> bool:
    guards = ranges.guards.at(at.block)
    tested = (guard.holds.args[0] for guard in guards if guard.holds.op == "NOTEQUAL")
    sum_ = ranges.of(divisor)
    return all(ranges.of(value).terms != sum_.terms for value in tested) and lower(sum_, ranges.facts(guards), 1) < 1
