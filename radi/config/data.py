"""The `data` and `qa` keys."""

from dataclasses import dataclass

from radi.config.fields import Extensible, key
from radi.config.retrieval import DEFAULT_ENCODER
from radi.registry import TASKS


@dataclass
class DataConfig(Extensible):
    path: str = key(
        "allenai/common_gen",
        "A folder, a hub data set (OWNER/NAME or OWNER/NAME:CONFIGURATION) or `sample`, the "
        "bundled one. A single file is one split.",
    )
    train_path: str | None = key(
        None, "`qa` only: the training questions, if they are another data set than `data.path`."
    )
    task: str = key(
        "sentences",
        "`sentences` writes from concepts, and `text` from any source; `qa` answers questions.",
        choices=TASKS,
    )
    holdout: int = key(
        300, "Training sets kept aside for validation, with unseen concept combinations.", minimum=0
    )
    limit: int | None = key(
        None,
        "Train on only this many examples, the same for every seed. The corpus stays whole.",
        minimum=1,
    )
    source_column: str | None = key(None, "The column with the source, in your own pairs.")
    target_column: str | None = key(None, "The column with the target, in your own pairs.")
    sentences_only: bool = key(
        False,
        "Train only on references with a capital and a closing mark. "
        "In CommonGen, most others are the alt-text of web images.",
    )
    caption_files: list[str] = key(
        [], "Corpus files, by name without the ending, whose sentences become training examples."
    )
    caption_examples: int = key(0, "How many examples to make from `caption_files`.", minimum=0)


@dataclass
class QaConfig:
    instruction: str = key(
        "Answer the question briefly, from the passages.", "The first line of the prompt."
    )
    long_answer_words: int | None = key(
        None,
        "Derive long answers: the context's sentence with the answer and those after it, at least "
        "two, of this many words to a third more. Questions without one are left out.",
        minimum=1,
    )
    drift_encoder: str = key(
        DEFAULT_ENCODER, "The sentence encoder of the metric `drift`.", may_change=True
    )
