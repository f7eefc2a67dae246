"""The `train`, `tracking` and `slurm` keys."""

from dataclasses import dataclass

from radi.config.fields import key


@dataclass
class TrainConfig:
    steps: int = key(1000, "Optimiser steps. Raise it to extend a run.", minimum=1, may_change=True)
    batch_size: int = key(32, "Examples a step, over all devices together.", minimum=1)
    micro_batch_size: int | None = key(
        None,
        "The most examples that a device takes at once. Gradient accumulation follows from it.",
        minimum=1,
        may_change=True,
    )
    init: str | None = key(None, "A MODEL to fine-tune.")
    teacher: str | None = key(
        None,
        "Distillation: a MODEL whose outputs are the targets, in place of the references. "
        "For a dense retriever, a reranker whose scores it learns.",
    )
    teacher_coverage: float = key(
        0.0,
        "The least share of its concepts that a teacher's output has, to become a target.",
        minimum=0,
        maximum=1,
    )
    learning_rate: float = key(1e-3, "AdamW's peak learning rate.", minimum=0)
    warmup_steps: int = key(100, "Steps of linear warm-up.", minimum=0)
    decay_share: float = key(
        1.0,
        "The last share of the steps after warm-up, over which the rate falls linearly to zero.",
        minimum=0,
        maximum=1,
    )
    adam_beta2: float = key(0.999, "AdamW's second beta; the first is 0.9.", minimum=0, maximum=1)
    adam_eps: float = key(1e-6, "AdamW's epsilon.", minimum=0)
    weight_decay: float = key(0.0, "Weight decay, on matrices only.", minimum=0)
    clip: float = key(0.0, "The largest gradient norm; 0 for no clipping.", minimum=0)
    ema_decay: float = key(
        0.9999,
        "Decay of the averaged weights. At step n it is at most (1 + n) / (10 + n).",
        minimum=0,
        maximum=1,
    )
    extra_passages: int = key(
        0, "Training draws its k passages from the top k plus this many.", minimum=0
    )
    fewest_passages: int | None = key(
        None,
        "Each step draws its k between this and `retrieval.top_k`, so that one model suits any k.",
        minimum=0,
    )
    passage_dropout: float = key(
        0.0,
        "The share of steps with poor retrieval: half of them have no passages, and the rest "
        "have a few, some of which are other examples'.",
        minimum=0,
        maximum=1,
    )
    group_by_length: bool = key(
        False, "Batch similar lengths together: of sources for `genie`, of targets for `pointer`."
    )
    accelerator: str = key(
        "auto",
        "`auto` takes GPUs where there are any. `gpu` refuses to start without them.",
        choices=("auto", "cpu", "gpu"),
        may_change=True,
    )
    devices: int | None = key(
        None,
        "Devices a node; CPU processes where there is no GPU. "
        "Unset: what the launcher started, else all GPUs, else one process.",
        minimum=1,
        may_change=True,
    )
    nodes: int | None = key(
        None, "Nodes. Unset: what the launcher started, else one.", minimum=1, may_change=True
    )
    strategy: str = key(
        "ddp",
        "`fsdp` shards weights and optimiser over the devices.",
        choices=("ddp", "fsdp"),
        may_change=True,
    )
    precision: str = key(
        "auto",
        "`auto` is bf16 where it is the faster, fp16 on older GPUs, and fp32 on other CPUs.",
        choices=("auto", "fp32", "bf16", "fp16"),
        may_change=True,
    )
    gradient_checkpointing: bool = key(
        False, "Recompute activations, to save memory.", may_change=True
    )
    compile: bool = key(False, "Run the layers through `torch.compile`.", may_change=True)
    workers: int | None = key(
        None,
        "Loader processes a device. Unset: up to 4 on GPUs, 0 on CPUs.",
        minimum=0,
        may_change=True,
    )
    log_every: int = key(20, "Steps between training rows in the log.", minimum=1, may_change=True)
    checkpoint_every: int = key(500, "Steps between checkpoints.", minimum=1, may_change=True)
    keep_checkpoints: int = key(
        2,
        "How many of the newest checkpoints stay, beside the best. `all`, or 0, keeps every one.",
        minimum=0,
        may_change=True,
    )
    export: str = key(
        "last", "The checkpoint that becomes `model/`.", choices=("last", "best"), may_change=True
    )


@dataclass
class TrackingConfig:
    wandb: str = key(
        "disabled",
        "Weights & Biases. Its key comes from the environment.",
        choices=("disabled", "offline", "online"),
    )
    project: str = key("radi", "The wandb project.")
    tensorboard: bool = key(False, "Write TensorBoard events to `tensorboard/` in the run folder.")


@dataclass
class SlurmConfig:
    partition: str | None = key(None, "The partition.")
    account: str | None = key(None, "The account.")
    minutes: int = key(1440, "The time limit of one allocation.", minimum=1)
    warning_seconds: int = key(
        180,
        "How long before the limit the job saves and requeues itself.",
        minimum=1,
        maximum=65535,
    )
    gpus: bool = key(True, "Ask for a GPU for each device.")
    cpus_per_device: int = key(4, "Processor cores for each device.", minimum=1)
    memory: str | None = key(None, "Memory of a node, such as `64G`. Unset: the cluster's default.")
    options: list[str] = key([], "Further sbatch options, such as `--qos=long`.")
