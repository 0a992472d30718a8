"""Turns the model of a library function (data/calls.toml) into a summary for one call."""

import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from dragoman.analysis import formats, rules
from dragoman.analysis.flow.records import (
    OPEN,
    RESULT,
    Amount,
    Check,
    Duty,
    Origin,
    Parameter,
    Region,
    Root,
    Source,
    Summary,
    Term,
    Written,
)
from dragoman.analysis.flow.values import Value, bare
from dragoman.knowledge.apis import usual_name

if TYPE_CHECKING:
    from dragoman.analysis.flow.program import Program

Model = dict[str, Any]

TEXT_RULES = ("command", "program", "path", "library", "sql")
VARIADIC = "variadic"  # a root: the strings among the caller's own parameters, after its format
_UNLIMITED = Amount((), math.inf)
_SCANNED_SIZES = {"hh": 1, "h": 2, "": 4, "ll": 8}


class Models:
    def __init__(self) -> None:
        self.rules = rules.load("calls")["calls"]
        self._by_name = {alias: model for model in self.rules.values() for alias in model.get("also", "").split()}
        self._by_name |= self.rules

    def find(self, name: str) -> Model | None:
        plain = re.sub(r"^(FID_conflict:|_*imp_|_o_)|@.*", "", name).strip("_")
        # The arguments of a checked or "secure" variant may be in other places, so those have entries of their own.
        usual = None if plain.endswith("_s") else usual_name(name)
        known = next(
            (n for n in (plain, re.sub(r"(?<=[a-z])[AW]$|_chk$", "", plain), usual) if n in self._by_name), None
        )
        if known is None:
            return None
        model = self._by_name[known]
        shown = model.get("shown") if "list" not in model or "stdio" in known else None
        return model | {"name": shown or known.removesuffix("_chk"), "fortified": plain.endswith("_chk")}


class _Builder:
    def __init__(self, program: Program, model: Model, function: int, site: int, argument: Callable[[int], Value]):
        self._program, self._model, self._argument = program, model, argument
        self._function, self._site, self._name = function, site, model["name"]
        self._inputs: dict[int, None] = {}
        self._input = (Source(function, site, self._name, model["input"]),) if "input" in model else ()
        self._writes: list[Written] = []
        self._duties: list[Duty] = []

    def _at(self, index: int) -> int:
        location = self._program.arguments[min(index, len(self._program.arguments) - 1)]
        self._inputs[location] = None
        return location

    def _value(self, index: int) -> Value:
        return self._argument(self._at(index))

    def _text(self, index: int) -> bytes | None:
        return self._program.constant_text(self._value(index).const)

    def _behind(self, index: int, size: int = OPEN, depth: int = 0) -> Region:
        return Region(Root("parameter", self._at(index), (None,) * depth), 0, size)

    def _amount(self, text: str) -> Amount | None:
        """None for a product of two variables."""
        terms, constant = [], 0.0
        for part in text.split("+"):
            factors = [(self._value(int(name[1:])), self._at(int(name[1:]))) for name in re.findall(r"a\d+", part)]
            varying = [location for value, location in factors if value.const is None]
            factor = math.prod(value.const for value, _ in factors if value.const is not None)
            if part.startswith("s"):
                terms.append(Term(self._at(int(part[1:])), 0))
            elif len(varying) > 1:
                return None
            elif varying:
                terms.append(Term(varying[0], None, factor))
            else:
                constant += math.inf if part == "any" else factor if factors else int(part)
        return Amount(tuple(terms), constant)

    def build(self) -> Summary:
        model = self._model
        sizes = [amount for text in model.get("size", ()) if (amount := self._amount(text))]
        extent = int(min([OPEN, *(size.constant for size in sizes if not size.terms)]))
        copied: tuple[Origin, ...] = (*self._input, *(self._behind(index, extent) for index in model.get("copies", ())))
        if "format" in model:
            self._duties.append(Duty("format", self._name, self._at(model["format"]), (self._behind(model["format"]),)))
            if model.get("scans"):
                self._scan(copied)
            else:
                copied, printed = self._print()
                sizes += [printed] * (printed is not _UNLIMITED or not sizes)
        if "to" in model and self._value(model["to"]).const != 0:
            region = self._behind(model["to"], OPEN if "depth" in model else extent, model.get("depth", 0))
            self._write(region, copied, sizes, model.get("text", ""))
            self._writes += [Written(self._behind(model["to"], self._program.machine.word), ())] * ("depth" in model)
        if "reads" in model and sizes:
            self._duties.append(self._sized("over-read", self._at(model["reads"]), sizes, ()))
        for rule in TEXT_RULES:
            self._duties += [Duty(rule, self._name, self._at(i), (self._behind(i),)) for i in model.get(rule, ())]
        if "shell" in model and (self._text(model["program"][0]) or b"").endswith((b"sh", b"cmd.exe", b"cmd")):
            script = self._behind(model["shell"][0], depth=model.get("depth", 0))
            self._duties.append(Duty("command", self._name, None, (script,)))
        summary = self._result(copied, sizes)
        summary.checks = self._checks()
        summary.frees = (self._at(model["frees"]),) if "frees" in model else ()
        for index in [*model.get("starts", ()), *model.get("uses", ()), *([model["list"]] if "list" in model else [])]:
            self._at(index)
        summary.inputs, summary.writes, summary.duties = tuple(self._inputs), tuple(self._writes), tuple(self._duties)
        summary.model, summary.purge = model, model.get("purge", 0)
        return summary

    def _write(self, region: Region, copied: tuple[Origin, ...], sizes: list[Amount], text: str) -> None:
        # The last bound is the string's own length, where the call has one.
        size = next((size for size in sizes if not size.terms), sizes[-1] if sizes else None)
        self._writes.append(Written(region, copied, size, text))
        if sizes and not region.root.path:
            self._duties.append(self._sized("overflow", region.root.id, sizes, copied))

    def _sized(self, rule: str, pointer: int, sizes: list[Amount], content: tuple[Origin, ...]) -> Duty:
        counts = tuple(Amount((term,)) for size in sizes for term in size.terms if term.string_at is None)
        checked = Check(self._function, self._site, "fortified", "the library checks the size and aborts")
        origins = content if _UNLIMITED in sizes else ()
        checks = (checked,) * (self._model["fortified"] and rule == "overflow")
        return Duty(rule, self._name, pointer, origins, content, tuple(sizes), counts, checks=checks)

    def _arguments(self, text: bytes) -> list[tuple[formats.Conversion, int]]:
        program, position, found = self._program, self._model["format"] + 1, []
        for conversion in formats.conversions(text):
            index = position
            if self._model.get("scans"):
                position += bool(conversion.letter) and conversion.width != "*"
            elif conversion.letter:
                position += (conversion.width, conversion.precision).count("*")
                index, position = formats.next_position(
                    position, conversion, program.machine.word, program.language, program.is_windows
                )
            found.append((conversion, index))
        return found

    def _print(self) -> tuple[tuple[Origin, ...], Amount]:
        """The text that is printed, and its size. A number counts as one digit, since its range is unknown."""
        index = self._model["format"]
        text = self._text(index)
        if text is None or "list" in self._model:
            own = bare(self._value(index))
            more = [Region(Root(VARIADIC, own.detail))] if "list" in self._model and own.op == "INPUT" else []
            return (self._behind(index), *more), _UNLIMITED if more else Amount((Term(self._at(index), 0),), 1)
        copied: list[Origin] = []
        terms, constant = [], 1
        for conversion, index in self._arguments(text):
            constant += len(conversion.before)
            if conversion.letter in ("s", "S"):
                copied.append(self._behind(index))
                if conversion.precision is None:
                    terms.append(Term(self._at(index), 0))
                elif conversion.precision == "*":
                    terms.append(Term(self._at(index - 1)))
                else:
                    constant += int(conversion.precision)
            elif conversion.letter:
                constant += int(conversion.width) if conversion.width.isdigit() else 1
                self._at(index)
        return tuple(copied), Amount(tuple(terms), constant)

    def _scan(self, copied: tuple[Origin, ...]) -> None:
        text = None if "list" in self._model else self._text(self._model["format"])
        for conversion, index in self._arguments(text or b""):
            if conversion.letter in ("s", "[") and conversion.width != "*" and conversion.length != "m":
                sizes = [Amount((), int(conversion.width) + 1)] if conversion.width else []
                sizes += [Amount((Term(self._at(source), 0),), 1) for source in self._model.get("copies", ())]
                self._write(self._behind(index), copied, sizes or [_UNLIMITED], "replaces")
            elif conversion.letter and conversion.width != "*":
                size = _SCANNED_SIZES.get(conversion.length, self._program.machine.word)
                size = int(conversion.width or 1) if conversion.letter == "c" else size
                self._writes.append(Written(self._behind(index, size), copied))

    def _result(self, copied: tuple[Origin, ...], sizes: list[Amount]) -> Summary:
        model, summary = self._model, Summary()
        kind, depth = model.get("result"), model.get("depth", 0)
        summary.result_origins = () if kind == "new" else self._input
        summary.result_span = tuple(model["span"]) if "span" in model else None
        if kind in ("to", "into"):
            summary.result_into = ((self._behind(model.get("to", 0), depth=depth).root, 0, kind == "to"),)
        if kind in ("length", "offset", "into") and not depth:
            length = Amount((Term(self._at(0), 0),))
            summary.result_is, summary.result_limit = (
                (length, None) if kind == "length" else (None, [*sizes, length][0])
            )
            summary.result_origins, summary.result_span = (self._behind(0),), (0, math.inf)
        elif kind == "count":
            summary.result_origins = tuple(source._replace(is_count=True) for source in self._input) or copied
            summary.result_span = 0, math.inf
            summary.result_limit = sizes[0]._replace(constant=sizes[0].constant - ("text" in model)) if sizes else None
            if product := re.fullmatch(r"a\d\*(a\d)", "".join(model.get("size", ()))):  # it counts items
                summary.result_limit = self._amount(product[1])
        elif kind == "number":
            summary.result_origins, summary.result_span = copied, (0, math.inf) if "to" in model else None
        elif kind == "same":
            summary.result_origins = (Parameter(self._at(0)),)
        elif kind == "byte":
            summary.result_span = 0, 255
        elif kind in ("new", "copy"):
            summary.result_into = ((RESULT, 0, True),)
            summary.allocates = self._amount(model["allocates"]) if "allocates" in model else None
            self._writes += [Written(Region(RESULT._replace(path=(None,) * depth)), copied)] * bool(copied)
            if summary.allocates and summary.allocates.terms and "*" not in model["allocates"]:
                self._duties.append(Duty("allocation", self._name, None, ends=(summary.allocates,)))
        return summary

    def _checks(self) -> tuple[tuple[Origin, Check], ...]:
        model = self._model
        marks, tested = model.get("marks", ""), model.get("inspects")
        if "needle" in model:
            needle = self._value(model["needle"])
            if (text := self._text(model["needle"])) is not None:
                marks = text.decode("latin-1").replace("*", "")
            elif needle.const is not None:
                marks = chr(needle.const & 0xFF).replace("*", "")
            elif (text := self._text(0)) is not None:  # is this character one of those?
                marks = "*" if len(text) > 20 else text.decode("latin-1").replace("*", "")
                tested = None
        elif not marks:
            return ()
        origin = Parameter(self._at(model.get("needle", 0))) if tested is None else self._behind(tested)
        return ((origin, Check(self._function, self._site, "text", self._name, marks)),)


def summary_of(program: Program, model: Model, function: int, site: int, argument: Callable[[int], Value]) -> Summary:
    return _Builder(program, model, function, site, argument).build()
