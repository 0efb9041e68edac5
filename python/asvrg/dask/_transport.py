"""Carries a fit's messages to its shards as plain Dask tasks, and their replies back in a tree."""

from collections.abc import Callable, Sequence
from typing import Any

import dask
from distributed import Client, Future, wait

from asvrg import _asvrg

# The replies that one task merges.
FAN_IN = 4
# A longer message passes the scheduler once, and then goes from worker to worker.
SHORT_BYTES = 100_000


def _keep(message: bytes) -> bytes:
    return message


def _answer(shard: _asvrg.Shard, brief: bytes, request: bytes) -> bytes:
    return shard.answer(brief, request)


def _merge(replies: list[bytes]) -> bytes:
    return _asvrg.merge_replies(replies)


class Transport:
    """Every value on a worker is the result of a task, so Dask can make it again if it is lost."""

    def __init__(self, client: Client, shards: Sequence[Future]) -> None:
        self._client, self._shards = client, shards
        self._brief: Future | bytes = b""
        self._replies: list[Future] = []
        self.rounds = 0

    def brief(self, brief: bytes) -> None:
        self._brief = self._posted(brief)

    def ask(self, request: bytes) -> None:
        # Not as keyword arguments: Dask would store a long one under its name, the same each round.
        messages = ([it] * len(self._shards) for it in (self._brief, self._posted(request)))
        replies = self._map(_answer, self._shards, *messages)
        while len(replies) > FAN_IN:
            groups = [replies[first : first + FAN_IN] for first in range(0, len(replies), FAN_IN)]
            replies = self._map(_merge, groups)
        self._replies = replies
        self.rounds += 1

    def reply(self, seconds: float) -> bytes | None:
        """None if the round is not over by then. Raises what a worker raised."""
        try:
            wait(self._replies, seconds)
        except TimeoutError:
            return None
        return _merge(self._client.gather(self._replies))

    def _posted(self, message: bytes) -> Future | bytes:
        return self._map(_keep, [message])[0] if len(message) > SHORT_BYTES else message

    def _map(self, task: Callable[..., bytes], *inputs: Sequence[Any]) -> list[Future]:
        # A model travels in the graph on purpose: scattered data would die with its worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            futures: list[Future] = self._client.map(task, *inputs, pure=False)
        return futures
