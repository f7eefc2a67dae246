"""Every setting of a run."""

from dataclasses import dataclass, field

from radi.config.data import DataConfig, QaConfig
from radi.config.evaluation import EvalConfig
from radi.config.fields import Extensible, key
from radi.config.model import LlmConfig, MaskedConfig, ModelConfig
from radi.config.retrieval import RetrievalConfig
from radi.config.training import SlurmConfig, TrackingConfig, TrainConfig
from radi.registry import GUIDANCE, SAMPLERS


@dataclass
class RunConfig:
    dir: str = key("runs/RECIPE", "The run folder; by default named after the recipe.")


@dataclass
class SampleConfig(Extensible):
    steps: int = key(
        16, "Calls of the denoiser for one sample; for `pointer`, for each block.", minimum=1
    )
    candidates: int = key(
        1, "Samples of each example, of which one is chosen without references.", minimum=1
    )
    extra_word_penalty: float = key(
        0.0,
        "In the choice among several candidates, the cost of each content word that is no concept. "
        "A repeated word costs 0.2, so stay below that.",
        minimum=0,
    )
    beams: int = key(
        4,
        "`seq2seq` at temperature 0 only: the width of beam search, or `sample.candidates` if that "
        "is more.",
        minimum=1,
    )
    sampler: str = key(
        "ancestral",
        "The sampler. `fresh-noise` noises each estimate anew.",
        choices=SAMPLERS,
    )
    guidance: list[str] = key(
        [], "Plugins that change each step's logits, in this order.", choices=GUIDANCE
    )
    temperature: float = key(
        1.0,
        "Scales the sampler's noise; 1 is the exact reverse process. "
        "`seq2seq` samples its tokens at this temperature, or searches at 0.",
        minimum=0,
    )
    exploration: float = key(
        1.0,
        "The least temperature of all but one: of the blocks that continue a `pointer` candidate, "
        "or of the samples of a `genie` with `model.genie.pretrained`.",
        minimum=0,
    )
    coverage_weight: float = key(
        0.0,
        "A `genie` from a masked language model only: what each step adds to the logits of a "
        "concept that no other position takes, and subtracts for a word that another does.",
        minimum=0,
    )
    wave: int = key(
        3,
        "A `genie` from an encoder-decoder only: the positions over which noise rises from none to "
        "full. 1 writes from left to right, and a large value gives all positions one time.",
        minimum=1,
    )
    clamp: bool | None = key(None, "`genie` only. Unset: its `model.genie.clamp`.")
    block_words: int | None = key(
        None,
        "`pointer` only: words that are denoised together. Unset: the model's most.",
        minimum=1,
    )
    length: int | None = key(
        None,
        "Words of each output whose input has no `length`. Unset: the model chooses.",
        minimum=1,
    )
    draft: str | None = key(
        None, "The draft of an input that has none: `passage` is its top hit.", choices=("passage",)
    )
    strength: float = key(
        0.2,
        "`genie` only: how far a draft is noised. 0 keeps it, and 1 ignores it.",
        minimum=0,
        maximum=1,
    )
    batch_size: int = key(128, "Samples drawn at once. It does not change them.", minimum=1)
    precision: str = key(
        "fp32",
        "`auto` is bf16 where it is the faster. `int8` is for CPUs. Only `fp32` is exact.",
        choices=("fp32", "auto", "bf16", "int8"),
    )
    compile: bool = key(
        False, "Run the denoiser through `torch.compile`; for `genie` on a GPU, with CUDA graphs."
    )


@dataclass
class Config:
    seed: int = key(0, "The root of all randomness.", minimum=0)
    run: RunConfig = field(default_factory=RunConfig)
    data: DataConfig = field(default_factory=DataConfig)
    retrieval: RetrievalConfig = field(default_factory=RetrievalConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    train: TrainConfig = field(default_factory=TrainConfig)
    eval: EvalConfig = field(default_factory=EvalConfig)
    sample: SampleConfig = field(default_factory=SampleConfig)
    masked: MaskedConfig = field(default_factory=MaskedConfig)
    qa: QaConfig = field(default_factory=QaConfig)
    llm: LlmConfig = field(default_factory=LlmConfig)
    tracking: TrackingConfig = field(default_factory=TrackingConfig)
    slurm: SlurmConfig = field(default_factory=SlurmConfig)
    chosen: list[str] = field(default_factory=list, compare=False)
    """No key itself: the keys that the user set, as against a default or a shipped recipe."""
