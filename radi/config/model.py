"""The `model` keys. With `train.init`, the architecture is that MODEL's."""

from dataclasses import dataclass, field

from radi.config.fields import key
from radi.config.genie import GenieConfig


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
class ModelConfig:
    family: str = key("pointer", "The model family.", choices=("genie", "pointer", "masked"))
    pretrained: str | None = key(
        None,
        "A BERT-style folder or hub name. It gives the tokenizer, and `genie`'s encoder or "
        "`pointer`'s word vectors. Without one, all are learned from the data. "
        "For `masked`, the backbone: LLaDA, Dream or a masked language model.",
    )
    source_length: int = key(320, "Tokens of concepts and passages together.", minimum=8)
    passages_apart: bool = key(
        False,
        "Encode each passage by itself, with the concepts. Cost is then linear in "
        "`retrieval.top_k`, and `model.source_length` limits each passage, not their number.",
    )
    target_length: int = key(32, "Tokens of the longest output.", minimum=3)
    dropout: float = key(0.0, "Dropout in training.", minimum=0, maximum=0.9)
    genie: GenieConfig = field(default_factory=GenieConfig)
    pointer: PointerConfig = field(default_factory=PointerConfig)
