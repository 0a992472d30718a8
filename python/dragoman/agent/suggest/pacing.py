"""Holds parallel requests back while the run is paused, or the provider asks for a wait."""

import random
import threading
import time
from collections.abc import Callable

from dragoman.agent.llm.messages import RateLimited
from dragoman.task import Task

_MOST_TRIES = 8
_LONGEST_WAIT = 300


class Pacer:
    def __init__(self) -> None:
        self._paused = threading.Event()
        self._not_before = 0.0

    def pause(self) -> None:
        """Requests that are on their way still finish."""
        self._paused.set()

    def resume(self) -> None:
        self._paused.clear()

    @property
    def paused(self) -> bool:
        return self._paused.is_set()

    @property
    def seconds_to_wait(self) -> float:
        return max(0.0, self._not_before - time.monotonic())

    def send[T](self, request: Callable[[], T], task: Task) -> T:
        """A rate limit holds back every worker, for as long as the provider says, or else twice as long each time."""
        tries = 0
        while True:
            while self.paused or self.seconds_to_wait:
                task.sleep(random.uniform(0.05, 0.15))  # so that they do not all start at once
            try:
                return request()
            except RateLimited as limit:
                tries += 1
                wait = 2.0**tries if limit.retry_after is None else limit.retry_after * tries
                if tries == _MOST_TRIES or (limit.retry_after or 0) > _LONGEST_WAIT:
                    raise
                self._not_before = max(self._not_before, time.monotonic() + min(wait, _LONGEST_WAIT))
