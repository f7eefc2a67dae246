"""The `retrieval` keys."""

from dataclasses import dataclass

from radi.config.fields import key


@dataclass
class RetrievalConfig:
    kind: str = key("bm25", "The retriever.", choices=("none", "bm25"))
    top_k: int = key(10, "Passages given to the model.", minimum=0)
    corpus: list[str] = key([], "A file, a folder or a list of them; `sample` is the bundled one.")
    include_train: bool = key(True, "Whether the training sentences are part of the corpus.")
    filter: bool = key(
        True,
        "Leave copies and near copies of holdout and dev references out of all hits. "
        "`false` marks the results as unfiltered.",
    )
