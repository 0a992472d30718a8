"""Matches capa's rules against the open program, through capa's own Ghidra backend."""

import threading
from pathlib import Path
from typing import Any, NamedTuple

from ghidra.program.flatapi import FlatProgramAPI
from ghidra.util.task import TaskMonitor

from dragoman import paths
from dragoman.addresses import signed
from dragoman.engine.java.session import Session
from dragoman.errors import InputError
from dragoman.task import Task

_one_at_a_time = threading.Lock()  # capa keeps its program in a global


class Match(NamedTuple):
    namespace: str
    rule: str
    techniques: list[str]
    addresses: list[int]  # none where the rule is about the whole file


class CapaRules:
    def __init__(self, session: Session) -> None:
        self._program = session.program

    def match(self, folder: Path, task: Task) -> list[Match]:
        from capa.capabilities.common import find_capabilities
        from capa.features.address import AbsoluteVirtualAddress
        from capa.features.extractors.ghidra import context
        from capa.features.extractors.ghidra.extractor import GhidraFeatureExtractor

        rules, total = _load(folder, task), self._program.getFunctionManager().getFunctionCount()

        class Extractor(GhidraFeatureExtractor):  # type: ignore[misc]
            def extract_function_features(self, fh: Any) -> Any:
                task.check()
                done.append(fh)
                task.progress("Matching capa's rules", len(done), total)
                return super().extract_function_features(fh)

        done: list[Any] = []
        with _one_at_a_time:
            context.set_context(self._program, FlatProgramAPI(self._program), TaskMonitor.DUMMY)
            try:
                matches = find_capabilities(rules, Extractor(), disable_progress=True).matches
            finally:
                context.clear_context()
        return [
            Match(
                meta.get("namespace") or "",
                name,
                list(meta.get("att&ck", ())),
                sorted({signed(int(at)) for at, _ in found if isinstance(at, AbsoluteVirtualAddress)}),
            )
            for name, found in matches.items()
            if found and not (meta := rules[name].meta).get("lib") and not rules[name].is_subscope_rule()
        ]


def _load(folder: Path, task: Task) -> Any:
    from capa.rules import InvalidRule, InvalidRuleSet, get_rules
    from yaml import YAMLError

    def report(_: Path, done: int, total: int) -> None:
        task.check()
        task.progress("Reading capa's rules", done, total)

    try:
        return get_rules([folder], paths.private_folder(paths.home() / "facts" / "capa"), report)
    except (InvalidRule, InvalidRuleSet, YAMLError, UnicodeDecodeError) as error:
        raise InputError(f"The rules in {folder} did not load: {error}. Use the release for your capa.") from error
