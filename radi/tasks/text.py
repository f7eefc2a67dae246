"""The task `text`: from any source to any target, as in E2E."""

from __future__ import annotations

from collections.abc import Sequence

from radi.config.evaluation import PROTOCOLS
from radi.data.datasets import load_rows, merged
from radi.data.records import Example
from radi.data.splits import Splits
from radi.retrieval.search import PassageSearch
from radi.tasks.sentences import Sentences
from radi.text.copies import CopyFinder
from radi.text.words import source_key


class Text(Sentences):
    protocols = PROTOCOLS
    aligns_by_source = True
    inputs = 'sources, such as ["name[Aromi], eatType[pub]"]'

    def read(self, split: str) -> list[Example]:
        """All rows with the same source and constraints are one example, wherever they stand."""
        groups: dict[object, list[Example]] = {}
        for row in load_rows(self.config.data, split):
            groups.setdefault(_input_of(row), []).append(row)
        return list(map(merged, groups.values()))

    def train_corpus(self, splits: Splits) -> list[str]:
        """`SOURCE<tab>TARGET`, with one target for each source, so that a query's hits differ."""
        unseen = CopyFinder(splits.blocked_references)

        def target(example: Example) -> str:
            usable = (text for text in example.references if not unseen.find(text))
            return next(usable, example.references[0]).strip()

        return [f"{source_key(one.text)}\t{target(one)}" for one in splits.train]

    def search(
        self, split: str | None, train: Sequence[str], blocked: Sequence[str]
    ) -> PassageSearch:
        # A model of another task has sentences without sources.
        targets = {line.partition("\t")[0]: line.split("\t", 1)[-1] for line in train}
        return PassageSearch(
            self.config.retrieval, list(targets), blocked, None, targets, self.query_id
        )

    def submission(self, predictions: Sequence[str]) -> str | None:
        if self.config.eval.split != "test":
            return None
        sources = list(map(_input_of, load_rows(self.config.data, "test")))
        written = dict(zip(dict.fromkeys(sources), predictions, strict=False))
        return "".join(f"{written[source]}\n" for source in sources if source in written)

    @property
    def metrics(self) -> list[str]:
        """Without the default's coverage, as a source has no concepts."""
        return [name for name in self.config.eval.metrics if name != "coverage"]


def _input_of(row: Example) -> object:
    return source_key(row.text), row.constraints
