"""A retriever and a metric for radi. pyproject.toml gives them their names."""

import re
from dataclasses import dataclass
from functools import cached_property

import radi


def words(text):
    return re.findall(r"\w+", text.lower())


class Overlap(radi.Retriever):
    """The Jaccard similarity of the query's words and a passage's."""

    version = "1"  # Lets radi cache the hits. Change it when the scores change.

    @cached_property
    def bags(self):
        return [set(words(passage.text)) for passage in self.passages(range(len(self)))]

    def scores(self, query):
        asked = set(words(query))
        return [len(asked & bag) / max(len(asked | bag), 1) for bag in self.bags]


class Novelty(radi.Metric):
    """The share of a prediction's n-grams that none of its passages has."""

    title, needs_references = "Novelty", False

    @dataclass
    class Settings:
        order: int = 2  # The config key eval.novelty.order.

    def ngrams(self, text):
        return set(zip(*(words(text)[at:] for at in range(self.settings.order)), strict=False))

    def score(self, prediction, example):
        own = self.ngrams(prediction)
        seen = set().union(*(self.ngrams(passage.text) for passage in example.passages))
        return len(own - seen) / len(own) if own else 0.0
