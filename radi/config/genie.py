"""The `model.genie` keys. The default sizes are the paper's."""

from dataclasses import dataclass

from radi.config.fields import key


@dataclass
class GenieConfig:
    pretrained: str | None = key(
        None,
        "A T5, Flan-T5 or BART, as a folder or hub name, from which encoder and denoiser start. "
        "It gives the tokenizer and the sizes, in place of `model.pretrained` and the keys below.",
    )
    frozen_layers: int = key(
        0,
        "With `model.genie.pretrained`: the lowest encoder layers that stay as they are.",
        minimum=0,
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
    diffusion_steps: int = key(2000, "Steps of the sqrt schedule.", minimum=2, maximum=8000)
    noise_draws: int = key(1, "Noise draws that share one encoding in training.", minimum=1)
    clamp: bool = key(True, "In sampling, move each estimate to the nearest word embeddings.")
    width: int = key(768, "Hidden width of encoder and denoiser.", minimum=8)
    heads: int = key(12, "Attention heads.", minimum=1)
    encoder_feed_forward: int = key(3072, "The encoder's feed-forward width.", minimum=1)
    encoder_layers: int = key(6, "Encoder layers.", minimum=1)
    decoder_layers: int = key(6, "Denoiser layers.", minimum=1)
    embedding_width: int = key(128, "Width of the word embeddings that are diffused.", minimum=2)
