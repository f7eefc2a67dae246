"""The `retrieval` keys."""

from dataclasses import dataclass

from radi.config.fields import Extensible, key
from radi.registry import RETRIEVERS

FILE = "file"
DENSE_KINDS = ("dpr", "hybrid")
DENSE_KEYS = tuple(
    f"retrieval.{name}"
    for name in (
        *("encoder", "query_encoder", "pooling", "query_prefix", "passage_prefix"),
        *("precision", "memory_gb", "devices"),
    )
)
POOLINGS = ("cls", "mean", "max", "last")
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass
class RetrievalConfig(Extensible):
    kind: str = key("bm25", "The retriever.", choices=RETRIEVERS)
    top_k: int = key(10, "Passages given to the model.", minimum=0)
    corpus: list[str] = key(
        [],
        "A file, a folder or a list of them; `sample` is the bundled one, "
        "and `open` that of `radi setup corpus`.",
    )
    chunk_characters: int | None = key(
        None,
        "Read each text file or record as a document, and cut it into passages of at most this "
        "many characters. Unset: each line or record is a passage.",
        minimum=20,
    )
    fallback: list[str] = key(
        [], "The corpus that a trained model uses, with a warning, where its own is absent."
    )
    index: str | None = key(
        None, "A folder made by `radi index` or by Pyserini, searched in place of the corpus."
    )
    hits: list[str] = key(
        [],
        "For `retrieval.kind=file`, one file or more: TREC runs over `retrieval.corpus`, or rows "
        "with `ctxs` or `passages`, as DPR and FiD write them.",
    )
    include_train: bool = key(True, "Whether the training sentences are part of the corpus.")
    filter: bool = key(
        True,
        "Leave copies and near copies of holdout and dev references out of all hits. "
        "`false` marks the results as unfiltered.",
    )
    encoder: str | None = key(
        None,
        "The dense encoder: a hub name, a folder, or a run of `radi train dpr`. "
        f"Unset: that of the index, else `{DEFAULT_ENCODER}`.",
    )
    query_encoder: str | None = key(
        None,
        "The encoder of queries, if they have their own. "
        "Setting `retrieval.encoder` alone unsets a recipe's.",
    )
    pooling: str | None = key(
        None, "The encoder's pooling. Unset: what its files name.", choices=POOLINGS
    )
    query_prefix: str | None = key(
        None, "Text put before each query for the encoder. Unset: what its files name."
    )
    passage_prefix: str | None = key(
        None, "Text put before each passage for the encoder. Unset: what its files name."
    )
    precision: str | None = key(
        None,
        "Of the encoder, on the corpus, and of the reranker. `bf16` is faster where the hardware "
        "has it. "
        "Unset: that of the index, else `fp32`.",
        choices=("fp32", "bf16"),
    )
    memory_gb: float = key(
        8.0, "A dense index that would take more gigabytes than this is compressed.", minimum=0
    )
    devices: int | None = key(
        None,
        "Devices that encode the corpus; CPU workers where there is no GPU. "
        "Unset: all GPUs, else one worker.",
        minimum=1,
        may_change=True,
    )
    reranker: str | None = key(
        None,
        "A cross-encoder that reorders the candidates: a hub name, a folder, "
        "or a run of `radi train ranker`.",
    )
    candidates: int = key(50, "Hits that the reranker chooses from.", minimum=1)
    temperature: float | None = key(
        None,
        "`model.family=dpr` only: divides the similarities. Unset: 0.05 for cosines, else 1.",
        minimum=0.001,
    )

    @property
    def enabled(self) -> bool:
        return self.kind != "none" and self.top_k > 0
