"""The Lightning module: one optimiser step over a global batch, however that is split."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.distributed.fsdp import fully_shard
from torch.utils.checkpoint import checkpoint as recomputed

from radi.config.schema import Config
from radi.errors import RadiError
from radi.models.acceleration import compiled
from radi.models.base import Batch, DiffusionModel
from radi.models.storage import checkpoint_model, small_files
from radi.runs.checkpoint import Checkpoint, read_checkpoint
from radi.runs.fingerprint import derive_seed
from radi.runs.folder import RunFolder
from radi.runs.ranks import Ranks
from radi.training import optimiser as optim
from radi.training.data_module import RetrievalDataModule, StepDataModule
from radi.training.hardware import Hardware
from radi.training.signals import StopRequest
from radi.training.starting import first_model


class StepReport(NamedTuple):
    """A finished step, the same on all ranks."""

    values: dict[str, float]
    stop_signal: int


class StepTraining(LightningModule):
    model: Any
    """Its `forward` gives a `Loss`; it has `family`, `blocks` and `training_state`."""
    files: dict[str, bytes]

    def __init__(
        self,
        config: Config,
        data: StepDataModule,
        hardware: Hardware,
        ranks: Ranks,
        folder: RunFolder,
        step: int,
    ) -> None:
        """`step` is that of the checkpoint to resume, or 0. Only the first rank's counts."""
        super().__init__()
        self.config, self.hardware, self.ranks, self.folder = config, hardware, ranks, folder
        self.step = step
        self.report: StepReport | None = None
        self.stop_request = StopRequest()
        self._data = data
        self._resumed: Checkpoint | None = None
        self._parts: list[tuple[dict[str, Tensor], Tensor | None]] = []

    def build_model(self) -> None:
        """Set `model` and `files`, from the checkpoint of `step` if any, and start the data."""
        raise NotImplementedError

    def stored_weights(self) -> dict[str, Tensor]:
        return self.model.state_dict()

    def compile_block(self, forward: Callable[..., Any]) -> Callable[..., Any]:
        return compiled(forward, dynamic=True)

    def setup(self, stage: str) -> None:
        self.step = self.ranks.gather(self.step)[0]
        self.ranks.first_then_rest(self.build_model)
        self.trainer.fit_loop.epoch_loop.max_steps = self.config.train.steps - self.step

    def configure_model(self) -> None:
        for block in self.model.blocks():
            if self.config.train.compile:
                block.forward = self.compile_block(block.forward)
            if self.config.train.gradient_checkpointing:
                block.forward = partial(recomputed, block.forward, use_reentrant=False)
        if self.hardware.sharded:
            for part in (*self.model.blocks(), self.model):
                fully_shard(part, mesh=self.device_mesh["data_parallel"])  # type: ignore[index]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        train, resumed = self.config.train, self._resumed
        # Lightning leaves gradients scaled for a fused optimiser, which would spoil their norm.
        optimiser = optim.adamw(self.model, train, fused=self.hardware.precision != "fp16")
        self.averaged = optim.AveragedWeights(
            self.model, train.ema_decay, resumed.ema if resumed else None
        )
        if resumed:
            optim.load_optimiser_state(optimiser, self.model, resumed.optimizer)
            if resumed.loss_scaler:
                self.trainer.precision_plugin.load_state_dict(resumed.loss_scaler)
        self._resumed = None
        return optimiser

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        self.report = None
        # Dropout is all that draws from the global generator.
        torch.manual_seed(
            derive_seed(self.config.seed, self.step, self.global_rank, len(self._parts))
        )
        loss = self.model(batch)
        values = {"loss": loss.total, **{f"loss_{name}": term for name, term in loss.terms.items()}}
        values["passages_read"] = batch["passages_read"].sum() / self.hardware.batch_size
        values["truncated_share"] = batch["truncated"].sum() / self.hardware.batch_size
        self._parts.append(({name: v.detach() for name, v in values.items()}, loss.feedback))
        # The parts are shares of one mean, so undo the averaging over ranks and accumulation.
        return loss.total * (self.hardware.world_size * self.hardware.accumulation)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        self._rate = optim.learning_rate(self.config.train, self.step + 1)
        for group in optimizer.param_groups:
            group["lr"] = self._rate
        weights = [weight for weight in self.model.parameters() if weight.grad is not None]
        norm = torch.nn.utils.get_total_norm([w.grad for w in weights if w.grad is not None])
        if self.config.train.clip:
            torch.nn.utils.clip_grads_with_norm_(weights, self.config.train.clip, norm)
        self._gradient_norm = norm

    def optimizer_step(self, *arguments: Any, **keywords: Any) -> None:
        super().optimizer_step(*arguments, **keywords)
        self.step += 1
        self.averaged.update(self.step)
        self.report = self._finish_step()

    def weights(self, kind: str) -> dict[str, Tensor]:
        """The whole `ema` or `raw` state dict. All ranks must call this together."""
        averages = self.averaged.averages if kind == "ema" else {}
        return optim.whole(self.stored_weights() | averages)

    def snapshot(self) -> Checkpoint:
        """All that resuming needs. All ranks must call this together."""
        return Checkpoint(
            step=self.step,
            files=self.files,
            raw=self.weights("raw"),
            ema=optim.whole(self.averaged.averages),
            optimizer=optim.optimiser_state(self.trainer.optimizers[0], self.model),
            training_state=optim.whole(self.model.training_state()),
            loss_scaler=self.trainer.precision_plugin.state_dict(),
        )

    def _finish_step(self) -> StepReport:
        ours = [
            ({name: float(v) for name, v in values.items()}, None if fed is None else fed.cpu())
            for values, fed in self._parts
        ]
        self._parts = []
        gathered = self.ranks.gather((ours, self.stop_request.number))
        parts = [part for rank_parts, _ in gathered for part in rank_parts]
        values = {name: sum(part[name] for part, _ in parts) for name in parts[0][0]}
        norm = float(optim.whole({"norm": self._gradient_norm})["norm"])
        # Under loss scaling, an overflow in the gradients is expected, and its step is skipped.
        overflow = not math.isfinite(norm)
        if not math.isfinite(values["loss"]) or (overflow and self.hardware.precision != "fp16"):
            self.ranks.fail(self._divergence(values["loss"], norm))
        if feedback := [fed for _, fed in parts if fed is not None]:
            self.model.observe(torch.cat(feedback))
        values |= {"learning_rate": self._rate} | ({} if overflow else {"gradient_norm": norm})
        return StepReport(values, max(number for _, number in gathered))

    def _divergence(self, loss: float, norm: float) -> RadiError:
        saved = self.folder.saved_steps()
        kept = f"{self.folder.checkpoint(saved[-1])} is intact" if saved else "nothing was saved"
        return RadiError(
            f"training stopped at step {self.step}, as the loss ({loss:.3g}) or its gradient norm "
            f"({norm:.3g}) is not finite; {kept}; resume with train.precision=fp32, or start a "
            "run with a lower train.learning_rate"
        )


class DiffusionTraining(StepTraining):
    model: DiffusionModel
    _data: RetrievalDataModule

    def build_model(self) -> None:
        if self.step:
            path = self.folder.checkpoint(self.step)
            self._resumed = read_checkpoint(path)
            stored = checkpoint_model(self._resumed, "raw", path)
            stored.config = self.config
            stored.model.load_training_state(self._resumed.training_state)
        else:
            stored = first_model(self.config, self._data.inputs, self._data.vocabulary_examples())
        stored.model.check_sampling(self.config.sample)  # Now, not at the first evaluation.
        self.model, self.files = stored.model.train(), small_files(stored)
        self._data.start_at(self.step, self.model.training_collator(self._data.train))
