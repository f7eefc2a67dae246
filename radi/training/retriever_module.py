"""DPR's contrastive objective, with the negatives of all devices, as a Lightning module."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn

from radi.config.schema import Config
from radi.data.records import Example
from radi.errors import RadiError
from radi.retrieval.dense.dual import DualEncoder
from radi.retrieval.dense.encoder import Encoder
from radi.retrieval.selection import query_of
from radi.runs.checkpoint import Checkpoint
from radi.runs.fingerprint import derive_seed
from radi.runs.ranks import Ranks
from radi.text.words import normalise
from radi.training import optimiser as optim

_COSINE_TEMPERATURE = 0.05


def contrastive_loss(scores: Tensor, queries: Sequence[str], passages: Sequence[str]) -> Tensor:
    """The mean of -log softmax(scores[i])[i], for scores (queries, passages).

    Passage i is query i's positive. Another positive of an equal query, or a repeat of one,
    is no negative.
    """
    sentences = [normalise(passage) for passage in passages]
    right = set(zip(queries, sentences, strict=False))
    excused = torch.tensor([[(q, s) in right for s in sentences] for q in queries])
    scores = scores.masked_fill(excused.fill_diagonal_(False).to(scores.device), -torch.inf)
    return -scores.log_softmax(dim=1).diagonal().mean()


class RetrieverTraining(LightningModule):
    def __init__(self, config: Config, model: DualEncoder, ranks: Ranks, fp16: bool) -> None:
        super().__init__()
        self.config, self.model, self.ranks, self._fp16 = config, model.train(), ranks, fp16
        self.step = 0
        self.values: dict[str, float] = {}
        self._resumed: Checkpoint | None = None
        usual = _COSINE_TEMPERATURE if model.passage.layout.normalise else 1.0
        self._temperature = config.retrieval.temperature or usual
        for part in model.modules():
            if isinstance(part, nn.Dropout):
                part.p = config.model.dropout

    def resume(self, checkpoint: Checkpoint) -> None:
        self.model.load_state_dict(checkpoint.raw)
        self.step, self._resumed = checkpoint.step, checkpoint

    def snapshot(self, files: dict[str, bytes]) -> Checkpoint:
        return Checkpoint(
            step=self.step,
            files=files,
            raw=optim.whole(self.model.state_dict()),
            ema={},
            optimizer=optim.optimiser_state(self.trainer.optimizers[0], self.model),
            training_state={},
            loss_scaler=self.trainer.precision_plugin.state_dict(),
        )

    def configure_optimizers(self) -> torch.optim.Optimizer:
        optimiser = optim.adamw(self.model, self.config.train, fused=not self._fp16)
        if self._resumed:
            optim.load_optimiser_state(optimiser, self.model, self._resumed.optimizer)
            if self._resumed.loss_scaler:
                self.trainer.precision_plugin.load_state_dict(self._resumed.loss_scaler)
        return optimiser

    def transfer_batch_to_device(
        self, batch: list[Example], device: torch.device, dataloader_idx: int
    ) -> list[Example]:
        return batch

    def training_step(self, batch: list[Example], batch_idx: int) -> Tensor:
        """`batch` is the global one, with one reference and its hard negatives an example."""
        torch.manual_seed(derive_seed(self.config.seed, self.step, self.global_rank))
        queries = [query_of(example) for example in batch]
        passages = [example.references[0] for example in batch]
        passages += [negative.text for example in batch for negative in example.passages]
        query_vectors = self._encode_together(self.model.query, queries)
        passage_vectors = self._encode_together(self.model.passage, passages)
        with torch.autocast(self.device.type, enabled=False):
            scores = query_vectors @ passage_vectors.T / self._temperature
            loss = contrastive_loss(scores, queries, passages)
        if not loss.isfinite():
            self.ranks.fail(
                RadiError(
                    f"training stopped at step {self.step + 1}, as the loss is not finite; resume "
                    "with train.precision=fp32, or start a run with a lower train.learning_rate"
                )
            )
        self.values = {"loss": loss.item()}
        # Each rank holds its own texts' part of the gradient, so undo the averaging over ranks.
        return loss * self.ranks.size

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        self.step += 1
        self.values["learning_rate"] = optim.learning_rate(self.config.train, self.step)
        for group in optimizer.param_groups:
            group["lr"] = self.values["learning_rate"]
        if self.config.train.clip:
            nn.utils.clip_grad_norm_(self.model.parameters(), self.config.train.clip)

    def _encode_together(self, encoder: Encoder, texts: Sequence[str]) -> Tensor:
        """Vectors of all `texts`. This rank encodes a share, and only that has gradients."""
        rank, size = self.ranks.rank, self.ranks.size
        ours = encoder(texts[len(texts) * rank // size : len(texts) * (rank + 1) // size]).float()
        shares = self.ranks.gather(ours.detach().cpu())
        return torch.cat([ours if at == rank else s.to(ours.device) for at, s in enumerate(shares)])
