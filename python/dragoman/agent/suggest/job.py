"""One run of suggestions, from its estimate to its batch."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from graphlib import TopologicalSorter
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dragoman.agent.llm.messages import (
    ContextOverflow,
    Message,
    ProviderError,
    Reply,
    estimate_text_tokens,
    estimate_tokens,
)
from dragoman.agent.suggest import asking, exact, giveaways
from dragoman.agent.suggest.ordering import callees_first
from dragoman.agent.suggest.pacing import Pacer
from dragoman.edits import log
from dragoman.edits.propose import propose
from dragoman.endpoints import Endpoint
from dragoman.engine.edit_records import State
from dragoman.errors import Cancelled
from dragoman.store.edits import LoggedEdit
from dragoman.task import Task
from dragoman.text import counted
from dragoman.workspace.base import Workspace

if TYPE_CHECKING:
    from dragoman.agent.llm.client import ModelClient

_AUTHOR = "suggestions"
_MOST_NEIGHBOURS = 8
_MOST_FAILURES_IN_A_ROW = 3
_SECONDS_BETWEEN_SAVES = 5
# For the estimate: of pseudo-C, of code that is not decompiled yet, and of an answer with and without details.
_TOKENS_PER_LETTER, _LETTERS_PER_BYTE, _ANSWER_TOKENS = 0.42, 7, {True: 220, False: 60}

_Reply = tuple[asking.Answer | None, int, int]  # with the tokens in and out


@dataclass
class Options:
    functions: Sequence[int] | None = None  # None is the whole program
    files: Sequence[Path] = ()  # headers, type archives, PDBs and Function ID databases
    details: bool = True  # also variables, types and a comment
    parallel: int = 0
    most_tokens: int = 0
    restart: bool = False


class Estimate(NamedTuple):
    exact: int  # edits that need no model
    functions: int  # that the model would be asked about
    prompt_tokens: int
    answer_tokens: int
    done_before: int  # functions that an unfinished run has covered


@dataclass
class Result:
    batch: int | None = None
    asked: int = 0
    unanswered: int = 0
    left: int = 0  # functions that a later run would go on with
    prompt_tokens: int = 0
    answer_tokens: int = 0
    stopped: str = ""  # why it ended early
    failed: bool = False
    refused: list[str] = field(default_factory=list)


class Job:
    """Making one sends nothing and proposes nothing. What `run` has done is kept when it stops, and a later job
    goes on from there."""

    def __init__(self, workspace: Workspace, options: Options, task: Task) -> None:
        self.pacer = Pacer()
        self._workspace, self._facts, self._options = workspace, workspace.facts, options
        chosen = None if options.functions is None else set(options.functions)
        self._is_single = chosen is not None and len(chosen) == 1
        self._done, batch = (set(), None) if options.restart or self._is_single else workspace.store.edits.suggested()
        self.result = Result(batch)
        self._names: dict[int, str] = {}  # as proposed
        self._summaries: dict[int, str] = {}
        self._rejected: dict[int, list[tuple[str, str]]] = defaultdict(list)
        self._unsaved: dict[int, list[State]] = {}
        self._earlier: list[int] = []
        self._read_log()
        self._exact = [
            request
            for request in exact.requests(workspace, chosen, list(options.files), task)
            if request["op"] not in ("rename", "create_function") or self._takes_name(request)
        ]
        unnamed = giveaways.unnamed_functions(self._facts)
        self._to_name = (unnamed if chosen is None else unnamed & chosen) - self._names.keys()
        stored = self._facts.addresses.to_stored
        waiting = {function for function in self._to_name if stored(function) not in self._done}
        self.functions = chosen if chosen and self._is_single else waiting
        self._taken = {*self._facts.column("SELECT name FROM symbols"), *self._names.values()}

    def _read_log(self) -> None:
        addresses = self._facts.addresses
        for status in ("pending", "rejected"):
            for edit in log.with_status(self._workspace, status):
                kind, after = edit.plan.changes[0].kind, edit.plan.shown_after
                if (address := addresses.find_stored(edit.plan.address)) is None:
                    continue
                if kind == "name" and status == "pending":
                    self._names[address] = after
                elif kind == "name" and not edit.reason.startswith("Withdrawn"):
                    self._rejected[address].append((after, edit.reason))
                elif kind == "comment" and status == "pending":
                    self._summaries[address] = after

    def _takes_name(self, request: State) -> bool:
        """Not one that the analyst has turned down."""
        key = self._facts.addresses.parse(request["target"])
        if key is None or request["value"] in dict(self._rejected.get(key, ())):
            return False
        self._names[key] = request["value"]
        return True

    def estimate(self) -> Estimate:
        sql = f"""SELECT address, coalesce(length(text), size * {_LETTERS_PER_BYTE})
                  FROM functions LEFT JOIN code ON function = address"""
        sizes = [letters for function, letters in self._facts.rows(sql) if function in self.functions]
        frame = estimate_tokens(asking.messages("", asking.Context([], [], {}, []), self._options.details, 1))
        prompts = sum(frame + min(int(letters * _TOKENS_PER_LETTER), asking.MOST_CODE_TOKENS) for letters in sizes)
        return Estimate(
            len(self._exact), len(sizes), prompts, len(sizes) * _ANSWER_TOKENS[self._options.details], len(self._done)
        )

    def run(self, endpoint: Endpoint | None, task: Task) -> Result:
        """With no endpoint, only what is exact is proposed."""
        if endpoint and self.functions:
            self._workspace.check_allowed(endpoint.host, endpoint.is_local)
        if self._options.restart:
            self._workspace.store.edits.forget_suggested()
        self.result.refused += self._propose(self._exact, task)
        self.result.left = len(self.functions)
        if endpoint and self.functions:
            self._ask_all(endpoint, task)
            if not self.result.left and not self._is_single:
                self._workspace.store.edits.forget_suggested()
        return self.result

    def proposed(self) -> list[LoggedEdit]:
        """The batch, with the exact edits that an earlier run had already proposed."""
        edits = self._workspace.store.edits
        return sorted([*edits.get(self._earlier), *edits.in_batch(self.result.batch or 0)], key=lambda edit: edit.id)

    def _propose(self, requests: list[State], task: Task) -> list[str]:
        if not requests:
            return []
        proposed = propose(self._workspace, requests, _AUTHOR, task, self.result.batch)
        self.result.batch = self.result.batch or max((row["batch"] for row in proposed.rows), default=None)
        self._earlier += [row["id"] for row in proposed.rows if row["batch"] != self.result.batch]
        return [
            f"{requests[position]['op']} {requests[position].get('target', '')}: {reason}"
            for position, reason in proposed.refused.items()
            if not reason.startswith("Nothing would change")
        ]

    def _ask_all(self, endpoint: Endpoint, task: Task) -> None:
        from dragoman.agent.llm.client import ModelClient

        parallel, stop = self._options.parallel or (2 if endpoint.is_local else 6), Task()
        with ThreadPoolExecutor(parallel, "suggest") as pool:
            try:
                with task.interrupting(stop.cancel):
                    ask = partial(self._ask, ModelClient(endpoint), stop)
                    self._schedule(lambda function, context: pool.submit(ask, function, context), parallel, task)
            except Cancelled as error:
                self.result.stopped = str(error)
            finally:
                stop.cancel()
                self._save(Task())  # what has been paid for is kept

    def _schedule(self, ask: Callable[[int, asking.Context], Future[_Reply]], parallel: int, task: Task) -> None:
        result, order = self.result, TopologicalSorter(callees_first(self._facts, self.functions))
        order.prepare()
        ready: list[int] = []
        running: dict[Future[_Reply], int] = {}
        failures, last_failure, next_save = 0, "", time.monotonic() + _SECONDS_BETWEEN_SAVES
        while running or (order.is_active() and not result.stopped):
            ready += order.get_ready()
            while ready and len(running) < parallel and not result.stopped:
                function = ready.pop()
                running[ask(function, self._context(function))] = function
            self._report(task)
            for future in wait(running, 0.25, FIRST_COMPLETED).done:
                order.done(function := running.pop(future))
                try:
                    self._unsaved[function], failures = self._accept(function, *future.result()), 0
                except ProviderError as error:
                    failures, last_failure = failures + 1, str(error)
            if failures >= _MOST_FAILURES_IN_A_ROW:
                result.stopped = last_failure
            elif 0 < self._options.most_tokens <= result.prompt_tokens + result.answer_tokens and result.left:
                result.stopped = f"It has used its {self._options.most_tokens:,} tokens."
            if self._unsaved and (started := time.monotonic()) > next_save:
                self._save(task)  # which gets at most a fifth of the time, however long the log is
                next_save = time.monotonic() + max(_SECONDS_BETWEEN_SAVES, 4 * (time.monotonic() - started))
        result.stopped, result.failed = result.stopped or last_failure, bool(last_failure)

    def _report(self, task: Task) -> None:
        wait_for, result = self.pacer.seconds_to_wait, self.result
        if self.pacer.paused:
            state = "paused"
        elif wait_for:
            state = f"rate limited for {wait_for:.0f} s"
        else:
            state = counted(result.prompt_tokens + result.answer_tokens, "token")
        task.progress(f"Suggesting: {state}", result.asked, len(self.functions))

    def _context(self, function: int) -> asking.Context:
        facts = self._facts
        sql = "SELECT callee FROM calls WHERE caller = :own UNION SELECT target FROM uses WHERE function = :own"
        near = [other for other in facts.column(sql, {"own": function}) if other != function]
        new_names = {facts.name_at(other): self._names[other] for other in [*near, function] if other in self._names}
        callees = [
            (self._names.get(other) or facts.name_at(other), self._summaries[other])
            for other in near
            if other in self._summaries
        ]
        sql = """SELECT DISTINCT address, iif(source = 'default', '', name)
                 FROM calls JOIN functions ON address = caller WHERE callee = ?"""
        callers = [name for caller, own in facts.rows(sql, (function,)) if (name := self._names.get(caller, own))]
        return asking.Context(
            callers[:_MOST_NEIGHBOURS], callees[:_MOST_NEIGHBOURS], new_names, self._rejected.get(function, [])
        )

    def _ask(self, client: ModelClient, task: Task, function: int, context: asking.Context) -> _Reply:
        code = self._workspace.code(function, task).code
        if not code:
            return None, 0, 0
        room = max(200, min(asking.MOST_CODE_TOKENS, client.context_tokens(task) - 1500))
        while True:
            messages = asking.messages(code, context, self._options.details, room)
            try:
                reply = self.pacer.send(partial(self._send, client, messages, task), task)
            except ContextOverflow:
                if (room := min(room, estimate_text_tokens(code)) // 2) < 100:
                    raise
            else:
                spent = reply.completion_tokens or estimate_text_tokens(reply.message.text)
                return asking.read_answer(reply), reply.prompt_tokens or estimate_tokens(messages), spent

    def _send(self, client: ModelClient, messages: list[Message], task: Task) -> Reply:
        self._workspace.check_allowed(client.endpoint.host, client.endpoint.is_local)  # the mark may come mid-run
        return client.complete(messages, [], task)

    def _accept(
        self, function: int, answer: asking.Answer | None, prompt_tokens: int, answer_tokens: int
    ) -> list[State]:
        result, target, requests = self.result, self._facts.addresses.format(function), []
        result.asked += 1
        result.left -= 1
        result.prompt_tokens += prompt_tokens
        result.answer_tokens += answer_tokens
        if answer is None:
            result.unanswered += 1
            return []
        is_turned_down = answer.name in dict(self._rejected.get(function, ()))
        may_rename = function in self._to_name or self._facts.value(
            "SELECT source = 'ai' FROM functions WHERE address = ?", (function,)
        )
        if answer.name and may_rename and not is_turned_down and answer.name != self._facts.name_at(function):
            self._names[function] = giveaways.unused(answer.name, self._taken)
            requests.append({"op": "rename", "target": target, "value": self._names[function], "reason": answer.reason})
        if self._options.details:
            has_comment = self._facts.value("SELECT 1 FROM comments WHERE address = ? AND kind = 'plate'", (function,))
            if answer.comment and not has_comment and function not in self._summaries:
                self._summaries[function] = answer.comment
                requests.append({"op": "comment", "target": target, "value": answer.comment, "kind": "plate"})
            types = dict(self._facts.rows("SELECT name, type FROM variables WHERE function = ?", (function,)))
            requests += asking.variable_requests(answer, target, types)
        return requests

    def _save(self, task: Task) -> None:
        self._propose([request for requests in self._unsaved.values() for request in requests], task)
        if not self._is_single:
            self._workspace.store.edits.note_suggested(
                list(map(self._facts.addresses.to_stored, self._unsaved)), self.result.batch
            )
        self._unsaved.clear()
