"""Small exchanges between the processes of a job, which may wait for as long as it takes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any, TypeVar

import torch.distributed as dist

from radi.errors import RadiError

T = TypeVar("T")
U = TypeVar("U")


class Ranks:
    """Outside a distributed job there is one rank, and nothing is exchanged."""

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

    def on_each(self, work: Callable[[], T]) -> list[T]:
        """Every rank's result. A RadiError on any rank ends all, and the first one reports it."""
        if self.size == 1:
            return [work()]
        dist.barrier(self._group)  # The group must exist before anyone starts on long work.
        try:
            outcome: T | RadiError = work()
        except RadiError as error:
            outcome = RadiError(str(error))
        results = []
        for result in self.gather(outcome):
            if isinstance(result, RadiError):
                self.fail(result)
            else:
                results.append(result)
        return results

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
        raise error if self.is_first else SystemExit(0)

    @cached_property
    def _group(self) -> Any:
        # Apart from the gradients' group, whose time-out should still catch a real hang.
        return dist.new_group(backend="gloo", timeout=timedelta(days=30))
