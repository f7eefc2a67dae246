"""Small exchanges between the processes of a job, which may wait for as long as it takes."""

from __future__ import annotations

import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property
from ipaddress import ip_address
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from radi.errors import RadiError, file_errors_explained, first_line
from radi.runs.watch import Watch

T = TypeVar("T")
U = TypeVar("U")


class LeftToTheFirst(SystemExit):
    """How the other ranks leave when the first reports an error that all know of."""


class Ranks:
    """Outside a distributed job there is one rank, and nothing is exchanged."""

    _watch: Watch | None = None

    @property
    def size(self) -> int:
        return dist.get_world_size() if dist.is_initialized() else 1

    @property
    def rank(self) -> int:
        return dist.get_rank() if dist.is_initialized() else 0

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def gather(self, value: T) -> list[T]:
        """Every rank's value, on every rank."""
        if self.size == 1:
            return [value]
        values: list[Any] = [None] * self.size
        dist.all_gather_object(values, value, group=self._group)
        return values

    def numbers(self, number: int) -> list[int]:
        """Every rank's, cheaply enough for each step: nothing is pickled, and no GPU is awaited."""
        if self.size == 1:
            return [number]
        numbers = torch.zeros(self.size, dtype=torch.long)
        numbers[self.rank] = number
        dist.all_reduce(numbers, group=self._group)
        return numbers.tolist()

    def joined(self, rows: torch.Tensor) -> torch.Tensor:
        """Every rank's rows in order, on the device. Only this rank's have gradients."""
        if self.size == 1:
            return rows
        counts = self.numbers(len(rows))
        padded = rows.new_zeros(max(counts), *rows.shape[1:])
        padded[: len(rows)] = rows.detach()
        shares = [torch.empty_like(padded) for _ in counts]
        dist.all_gather(shares, padded)
        shares[self.rank] = rows
        return torch.cat([share[:count] for share, count in zip(shares, counts, strict=True)])

    def meet(self) -> None:
        """Wait for all ranks. Their group is made at the first meeting, which cannot wait long."""
        if self.size > 1:
            dist.barrier(self._group)

    def on_each(self, work: Callable[[], T]) -> list[T]:
        """Every rank's result. An error is raised at once, on its own rank alone."""
        self.meet()
        return self.gather(work())

    def on_first(self, work: Callable[[], T]) -> T:
        """Do `work` once, while the others wait, and give its result to all."""
        result: Any = self.on_each(lambda: work() if self.is_first else None)[0]
        return result

    def first_then_rest(self, work: Callable[[], None]) -> None:
        """The first rank fills the caches that the others then read."""
        self.on_first(work)
        self.on_each(lambda: None if self.is_first else work())

    def share_out(self, items: Sequence[T], work: Callable[[Sequence[T]], list[U]]) -> list[U]:
        """A result for each item, each computed once, on every rank."""
        shares = self.on_each(lambda: work(items[self.rank :: self.size]))
        return [shares[at % self.size][at // self.size] for at in range(len(items))]

    def fail(self, error: BaseException) -> None:
        """End with an error that all ranks know of.

        The others leave with status 0, or the launcher might kill the first before it has spoken.
        """
        raise error if self.is_first else LeftToTheFirst(0)

    def start_watching(self) -> None:
        """From now until `watched` is left, whatever ends one rank ends all."""
        if self.size > 1:
            self.meet()  # Its error says why, if the nodes cannot connect.
            self._watch = Watch()

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Around a job that calls `start_watching` once its ranks have met."""
        failure = None
        try:
            with file_errors_explained():
                yield
        except BaseException as error:
            failure = None if isinstance(error, LeftToTheFirst) else error
            raise
        finally:
            watch, self._watch = self._watch, None
            if watch:
                watch.end(failure)

    @cached_property
    def _group(self) -> Any:
        """Apart from the gradients' group, whose time-out should still catch a real hang."""
        hosts: list[Any] = [None] * self.size
        dist.all_gather_object(hosts, (socket.gethostname(), _gloo_listens_on_loopback()))
        unreachable = [host for host, on_loopback in hosts if on_loopback]
        if unreachable and len({host for host, _ in hosts}) > 1:
            self.fail(_unconnected(f"the name {unreachable[0]} resolves to loopback on that node"))
        try:
            return dist.new_group(backend="gloo", timeout=timedelta(days=30))
        except RuntimeError as error:
            raise _unconnected(first_line(error)) from error


def _gloo_listens_on_loopback() -> bool:
    if os.environ.get("GLOO_SOCKET_IFNAME"):
        return False
    try:
        addresses = socket.getaddrinfo(socket.gethostname(), None)
    except OSError:
        return True
    return ip_address(addresses[0][4][0]).is_loopback


def _unconnected(cause: str) -> RadiError:
    return RadiError(
        f"the processes cannot connect over gloo ({cause}); on every node, set GLOO_SOCKET_IFNAME "
        "to the network interface that joins them, such as eth0 or ib0"
    )
