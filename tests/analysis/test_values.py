"""The simplifier must never change what an expression computes."""

from dragoman.analysis.flow.arithmetic import OPERATIONS
from dragoman.analysis.flow.blocks import Block
from dragoman.analysis.flow.values import Values
from hypothesis import given
from hypothesis import strategies as st

WORDS = st.one_of(st.sampled_from([0, 1, 0xFF, 0xFFFF, 0x7FFFFFFF, 0xFFFFFFFF]), st.integers(0, 0xFFFFFFFF))
STEPS = st.lists(st.tuples(st.sampled_from(["ADD", "SUB", "MULT", "AND", "OR", "XOR", "LEFT", "RIGHT"]), WORDS))
TESTS = st.sampled_from(["EQUAL", "NOTEQUAL", "LESS", "SLESS", "LESSEQUAL", "CARRY"])


def evaluate(value, given_input):
    if value.op in ("CONST", "INPUT"):
        return given_input if value.const is None else value.const
    operands = [evaluate(arg, given_input) for arg in value.args]
    return int(OPERATIONS[value.op](operands[0], operands[-1], value.args[0].size)) % 256**value.size


@given(WORDS, STEPS, TESTS, WORDS)
def test_simplifying_keeps_the_result(start, steps, test, limit):
    values = Values()
    values.block = Block()
    value, expected = values.fresh("INPUT", 4), start
    for op, number in steps[:6]:
        value = values.make(op, 4, value, values.const(number, 4))
        expected = OPERATIONS[op](expected, number, 4) % (1 << 32)
    assert evaluate(value, start) == expected
    opposite = values.negated(values.make(test, 1, value, values.const(limit, 4)))
    assert evaluate(opposite, start) == (not OPERATIONS[test](expected, limit, 4))
