"""How good a retriever's passages are, without training a generator on them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from radi.config.schema import Config
from radi.data.datasets import available_splits, data_name
from radi.data.records import Example
from radi.data.splits import read_split, sentences_of
from radi.errors import RadiError
from radi.retrieval.search import PassageSearch, check_retrieval, digest_id
from radi.retrieval.selection import concepts_of, content_words
from radi.text.inflections import coverage


def passage_quality(examples: Sequence[Example]) -> dict[str, float | None]:
    """Means over examples, x100 but for `passages`. Without references there is no overlap.

    `coverage`: the share of the concepts that the passages hold together.
    `passage_coverage`: the share that a single passage holds.
    `reference_overlap`: the share of a reference's content words that the passages hold.
    """
    together, single, overlaps = [], [], []
    for example in examples:
        concepts, texts = concepts_of(example), [passage.text for passage in example.passages]
        together.append(coverage(concepts, " ".join(texts)))
        single.append(fmean(coverage(concepts, text) for text in texts or [""]))
        retrieved = content_words(" ".join(texts))
        references = list(filter(None, map(content_words, example.references)))
        if references:
            overlaps.append(fmean(len(words & retrieved) / len(words) for words in references))
    return {
        "coverage": 100 * fmean(together),
        "passage_coverage": 100 * fmean(single),
        "reference_overlap": 100 * fmean(overlaps) if overlaps else None,
        "passages": fmean(len(example.passages) for example in examples),
    }


def compare_retrievers(
    config: Config, kinds: Sequence[str], query_id: Callable[[Example], str] = digest_id
) -> dict[str, Any]:
    """The quality of each kind's top k on `eval.split`, under the config's other keys."""
    retrieval = config.retrieval
    settings = {kind: replace(retrieval, kind=kind) for kind in kinds}
    for one in settings.values():
        check_retrieval(one)
    data, split = config.data, config.eval.split
    examples, splits = read_split(data, split), available_splits(data.path)
    # A single file serves as every split, so it has no training sentences of its own.
    others = {name: read_split(data, name) for name in splits if name != split and len(splits) > 1}
    sentences = sentences_of(others.get("train", []))
    if not (sentences or retrieval.corpus or retrieval.index or retrieval.hits):
        raise RadiError(f"{data.path} has no training sentences; set retrieval.corpus")
    blocked_references = sentences_of([*examples, *others.get("dev", [])])
    results, scored = {}, examples[: config.eval.limit]
    for kind, one in settings.items():
        found = PassageSearch(one, sentences, blocked_references, query_id=query_id).attach(scored)
        results[kind] = {**passage_quality(found.examples), "removed_hits": found.removed}
    return {
        "data": data_name(data.path, examples),
        "split": split,
        "count": len(scored),
        "top_k": retrieval.top_k,
        "unfiltered": not (retrieval.filter and examples[0].references),
        "retrievers": results,
    }
