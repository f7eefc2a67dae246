"""What a run learns from."""

from __future__ import annotations

from dataclasses import dataclass, field

from radi.config.keys import value_of
from radi.config.schema import Config
from radi.data.records import MOST_LOST, Example
from radi.errors import RadiError
from radi.runs.folder import run_folder


@dataclass
class TrainingData:
    """Read, checked and fingerprinted before any long work."""

    name: str
    fingerprints: dict[str, str]
    train: list[Example] = field(default_factory=list)
    holdout: list[Example] = field(default_factory=list)
    train_sentences: list[str] = field(default_factory=list)
    """Those that are part of the corpus."""
    blocked_references: list[str] = field(default_factory=list)
    """The references of the holdout, dev and test."""
    final_split: str | None = None
    notes: list[str] = field(default_factory=list)
    is_users_own: bool = True
    """Unlike CommonGen and the sample, for which the recipes' limits were chosen."""
    columns: dict[str, str] = field(default_factory=dict)
    limit: int | None = None
    final: list[Example] = field(default_factory=list)
    """The examples of `final_split`."""

    def describe(self) -> str:
        roles = [f"{role} from {name}" for role, name in self.columns.items() if role != "passages"]
        described = f"{self.name} ({', '.join(roles)})" if roles else self.name
        if self.train:
            described += (
                f", {len(self.train):,} training and {len(self.holdout):,} holdout examples"
            )
        if self.limit:
            described += f", of which data.limit keeps at most {self.limit:,} to learn from"
        return described

    def refuse_loss(self, config: Config, key: str, share: float, loss: str, whole: object) -> None:
        """Only a user's own choice may cost much of their data. At `whole`, `key` costs none."""
        inherited = key not in config.chosen and not run_folder(config).saved_steps()
        if share > MOST_LOST and self.is_users_own and inherited:
            setting = f"{key}={str(value_of(config, key)).lower()}"
            raise RadiError(
                f"{self.name}: the recipe's {setting} {loss.format(f'{share:.0%}')}; "
                f"set {key}={whole} to keep them whole, or give {setting} yourself"
            )
