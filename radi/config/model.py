"""The keys of the model families and of the prompted baselines.

With `train.init`, the architecture is that MODEL's. `genie`'s default sizes are the paper's.
"""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from radi.config.fields import Extensible, key
from radi.errors import RadiError
from radi.registry import LOSSES, MODELS, SCHEDULES

STRATEGIES = ("random", "low-confidence", "maskgit-plus", "entropy", "spread")
SHORTEST = {"source_length": 8, "target_length": 3}
OPENAI = "https://api.openai.com/v1"
API_KEY = "OPENAI_API_KEY"


@dataclass
class GenieConfig:
    pretrained: str | None = key(
        None,
        "The folder or hub name of the model that encoder and denoiser start from: a BERT, RoBERTa "
        "or ModernBERT for one time for all positions, or a T5, Flan-T5 or BART for a wave. "
        "It gives the tokenizer and the sizes, in place of `model.pretrained` and the keys below.",
    )
    frozen_layers: int = key(
        0,
        "With `model.genie.pretrained`: the lowest encoder layers that stay as they are.",
        minimum=0,
    )
    lora_rank: int = key(
        0,
        "From a masked language model: the rank of LoRA adapters; 0 trains the weights themselves.",
        minimum=0,
    )
    draft_share: float = key(
        0.0,
        "From a masked language model: the share of positions at which training noises the "
        "model's own guess in place of the target, so that it learns to mend errors.",
        minimum=0,
        maximum=1,
    )
    evidence_weight: float = key(
        1.0,
        "From a masked language model: the weight of a latent's own evidence in the posterior. "
        "1 is Bayes' rule, under which a sampler soon believes its first guess.",
        minimum=0,
        maximum=1,
    )
    common_tokens: int = key(
        2000,
        "With `model.genie.pretrained`: the commonest tokens of the targets, which any output may "
        "use beside those of its source.",
        minimum=1,
    )
    prediction: str = key("x0", "What the denoiser predicts.", choices=("x0", "noise"))
    objective: str = key(
        "pairs",
        "What is learned: a source's reference, or a span cut from a paragraph of plain text.",
        choices=("pairs", "paragraph-denoise"),
    )
    timestep_sampler: str = key(
        "loss-aware",
        "How training draws timesteps; `loss-aware` favours those with a high loss.",
        choices=("uniform", "loss-aware"),
    )
    schedule: str = key("sqrt", "The noise at each time.", choices=SCHEDULES)
    diffusion_steps: int = key(2000, "Steps of the schedule.", minimum=2, maximum=8000)
    loss: str | None = key(
        None,
        "The denoising term of the loss. Unset: `cross-entropy` with `model.genie.pretrained`, "
        "else `mse`, or `noise-mse` for a predicted noise.",
        choices=LOSSES,
    )
    noise_draws: int = key(1, "Noise draws that share one encoding in training.", minimum=1)
    clamp: bool = key(True, "In sampling, move each estimate to the nearest word embeddings.")
    width: int = key(768, "Hidden width of encoder and denoiser.", minimum=8)
    heads: int = key(12, "Attention heads.", minimum=1)
    encoder_feed_forward: int = key(3072, "The encoder's feed-forward width.", minimum=1)
    encoder_layers: int = key(6, "Encoder layers.", minimum=1)
    decoder_layers: int = key(6, "Denoiser layers.", minimum=1)
    embedding_width: int = key(128, "Width of the word embeddings that are diffused.", minimum=2)


@dataclass
class PointerConfig:
    width: int = key(256, "Hidden width.", minimum=8)
    heads: int = key(4, "Attention heads.", minimum=1)
    feed_forward: int = key(768, "Feed-forward width.", minimum=1)
    encoder_layers: int = key(1, "Encoder layers.", minimum=1)
    decoder_layers: int = key(3, "Decoder layers.", minimum=1)
    pretrained_layers: bool = key(
        False, "Start encoder and denoiser from the first layers of `model.pretrained`."
    )
    common_words: int = key(300, "Words that any output may use without copying.", minimum=1)
    block_words: int = key(
        3, "The most words that are denoised together. Training uses 2 up to this many.", minimum=1
    )
    noise_draws: int = key(1, "Noise draws that share one encoding in training.", minimum=1)


@dataclass
class Seq2SeqConfig:
    frozen_layers: int = key(
        0,
        "The lowest encoder layers that stay as they are. Above 0, the word vectors do too.",
        minimum=0,
    )


@dataclass
class ModelConfig(Extensible):
    family: str = key(
        "pointer",
        "The model family. `dpr` fine-tunes `retrieval.encoder`, with the hits as hard negatives.",
        choices=MODELS,
    )
    pretrained: str | None = key(
        None,
        "A BERT-style folder or hub name. It gives the tokenizer, and `genie`'s encoder or "
        "`pointer`'s word vectors. Without one, all are learned from the data. "
        "For `seq2seq`, the encoder-decoder to fine-tune, and for `ranker` the encoder. "
        "For `masked`, the backbone: LLaDA, Dream or a masked language model.",
    )
    source_length: int = key(
        320,
        "Tokens of the source and its passages together. 0 takes it from the data, "
        "and is the default of the task `text`.",
        minimum=0,
    )
    passages_apart: bool = key(
        False,
        "Encode each passage by itself, with the concepts. Cost is then linear in "
        "`retrieval.top_k`, and `model.source_length` limits each passage, not their number.",
    )
    target_length: int = key(
        32, "Tokens of the longest output. 0 as for `model.source_length`.", minimum=0
    )
    verbatim: bool = key(
        False,
        "Learn the targets as they are written: keep their case and spacing, and add no capital "
        "or full stop. The task `text` sets it; `seq2seq` always does so.",
    )
    dropout: float = key(0.0, "Dropout in training.", minimum=0, maximum=0.9)
    genie: GenieConfig = field(default_factory=GenieConfig)
    pointer: PointerConfig = field(default_factory=PointerConfig)
    seq2seq: Seq2SeqConfig = field(default_factory=Seq2SeqConfig)

    def __post_init__(self) -> None:
        for name, least in SHORTEST.items():
            value = getattr(self, name)
            if 0 < value < least:
                raise RadiError(f"model.{name} cannot be {value}; it takes at least {least}, or 0")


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
    min_length: int = key(
        0, "No end token is proposed for this many first positions.", minimum=0, may_change=True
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


@dataclass
class LlmConfig:
    shots: int = key(2, "Worked examples in the prompt, from the training split.", minimum=0)
    instruction: str | None = key(None, "The prompt's instruction. Unset: radi's own.")
    max_new_tokens: int = key(48, "Tokens of the longest output.", minimum=1)
    temperature: float = key(0.0, "0 takes the likeliest token.", minimum=0)
    context: int | None = key(
        None,
        "`llm:` only: the most tokens that the model reads. Unset: what its files say.",
        minimum=16,
    )
    batch_size: int = key(16, "`llm:` only: prompts at once.", minimum=1, may_change=True)
    precision: str = key(
        "auto", "`llm:` only: `auto` is bf16 where it is the faster.", choices=("auto", "fp32")
    )
    base_url: str | None = key(
        None,
        "`endpoint:` only: the server. Unset: `$OPENAI_BASE_URL`, else OpenAI's. "
        "The key is `$OPENAI_API_KEY`.",
    )
    concurrency: int = key(8, "`endpoint:` only: requests at once.", minimum=1, may_change=True)
    retries: int = key(
        6,
        "`endpoint:` only: further tries after a 429, a 5xx or a time-out.",
        minimum=0,
        may_change=True,
    )
    timeout: float = key(
        60.0, "`endpoint:` only: seconds to wait for an answer.", minimum=0.01, may_change=True
    )

    def __post_init__(self) -> None:
        if self.base_url:
            self.server()

    def server(self) -> str:
        """The endpoint's address, which is saved with results and so may hold no secret."""
        url = self.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI
        with suppress(ValueError):
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and not ("@" in parts.netloc or parts.query):
                return url.rstrip("/")
        raise RadiError(
            "llm.base_url takes a plain address, such as http://localhost:8000/v1; "
            f"a key goes in ${API_KEY}"
        )
