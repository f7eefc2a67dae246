"""The `slurm` keys."""

from dataclasses import dataclass

from radi.config.fields import key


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
    options: list[str] = key([], "Further sbatch options, such as `--mem=64G`.")
