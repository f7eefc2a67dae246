"""The `masked` keys."""

from dataclasses import dataclass, field

from radi.config.fields import key

STRATEGIES = ("random", "low-confidence", "maskgit-plus", "entropy", "spread")


@dataclass
class MaskedTuningConfig:
    lora_rank: int = key(
        0, "The rank of LoRA adapters; 0 trains the weights themselves.", minimum=0
    )
    lora_alpha: float = key(16.0, "LoRA's scale is this over the rank.", minimum=0)
    freeze_embeddings: bool = key(False, "Leave the word embeddings as they are.")
    mask_skew: float = key(
        1.0,
        "Mask rates are drawn as `u ** (1 / skew)`. 1 is the diffusion bound's uniform rate; "
        "more favours the nearly empty canvases on which an answer is decided.",
        minimum=1,
    )
    excerpt_share: float = key(
        0.0,
        "The first share of the steps, in which an excerpt around the answer stands for the "
        "passages. Such steps are cheaper, and teach copying sooner.",
        minimum=0,
        maximum=1,
    )
    excerpt_words: int = key(24, "Words of such an excerpt.", minimum=1)


@dataclass
class MaskedConfig:
    strategy: str = key(
        "spread", "Which masks a step reveals.", choices=STRATEGIES, may_change=True
    )
    gen_length: int = key(
        32, "Masks on the canvas: the longest answer, in tokens. Training uses it too.", minimum=1
    )
    steps: int = key(16, "Calls of the model for one answer.", minimum=1, may_change=True)
    block_length: int | None = key(
        None,
        "Masks of a block; blocks finish from left to right. Unset: one block.",
        minimum=1,
        may_change=True,
    )
    temperature: float = key(0.0, "0 takes the likeliest token.", minimum=0, may_change=True)
    top_p: float | None = key(
        None,
        "Keep the likeliest tokens that hold this much probability.",
        minimum=0,
        maximum=1,
        may_change=True,
    )
    top_k: int | None = key(
        None, "Keep this many of the likeliest tokens.", minimum=1, may_change=True
    )
    blend: float = key(
        0.0,
        "`spread` only: the weight of confidence beside relevance. 0 is the paper's score.",
        minimum=0,
        maximum=1,
        may_change=True,
    )
    shift_states: bool = key(
        True,
        "`spread` on Dream: score the state that predicts a token, which is one place before it.",
        may_change=True,
    )
    threshold: float | None = key(
        None,
        "Approximate: a step also reveals every token that is at least this probable.",
        minimum=0,
        maximum=1,
        may_change=True,
    )
    prefix_cache: bool = key(
        False,
        "Approximate, for LLaDA and Dream: encode what precedes a block once, not at every step.",
        may_change=True,
    )
    batch_size: int = key(8, "Prompts answered at once.", minimum=1, may_change=True)
    precision: str = key(
        "auto",
        "Of the weights, in answering. `auto` is bf16 on GPUs that have it and for weights "
        "stored in it, else fp32. Only `fp32` is exact.",
        choices=("auto", "fp32", "bf16"),
        may_change=True,
    )
    context_length: int | None = key(
        None, "Tokens of prompt and canvas together. Unset: the backbone's.", minimum=2
    )
    tuning: MaskedTuningConfig = field(default_factory=MaskedTuningConfig)
