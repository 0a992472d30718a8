"""No text becomes a formula, whichever separator the spreadsheet expects."""

import csv
import io

import pytest
from dragoman.spreadsheet import as_text


@pytest.mark.parametrize("separator", [",", ";"])
@pytest.mark.parametrize("text", ["=cmd()", " +1", "a;=cmd()", 'a;"@cmd', "a\n-cmd"])
def test_no_cell_starts_a_formula(text, separator):
    rows = csv.reader(io.StringIO(as_text([{"address": "0x1", "text": text}])), delimiter=separator)
    assert [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))] == []


def test_plain_text_and_numbers_stay_as_they_are():
    assert as_text([{"a": "i = 0; i < n", "b": -1}]) == "a,b\ni = 0; i < n,-1\n"
