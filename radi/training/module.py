"""The one Lightning module: an optimiser step over a global batch, however that is split."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.distributed.fsdp import FSDPModule, MixedPrecisionPolicy, fully_shard
from torch.optim.lr_scheduler import LambdaLR
from torch.utils.checkpoint import checkpoint as recomputed
from torch.utils.data import DataLoader, Dataset

from radi.console import notice
from radi.data.order import Order
from radi.data.records import Example
from radi.errors import RadiError
from radi.models.acceleration import compiled
from radi.models.base import Batch, Collator, Model
from radi.models.keys import writes_sentences
from radi.models.lengths import length_notes, with_lengths
from radi.models.lookup import find_teacher
from radi.models.training_setup import setup_of
from radi.registry import plugin_packages
from radi.runs import provenance
from radi.runs.checkpoint import Checkpoint, read_checkpoint
from radi.runs.devices import release_memory, tf32
from radi.runs.fingerprint import derive_seed
from radi.runs.folder import RunFolder
from radi.runs.ranks import Ranks
from radi.store import StoredModel, from_checkpoint, open_model
from radi.tasks.base import Task
from radi.tasks.training_data import TrainingData
from radi.training import optimiser as optim
from radi.training.distillation import with_teachers_targets
from radi.training.hardware import Hardware
from radi.training.signals import StopRequest, obey_only_the_parent


class StepReport(NamedTuple):
    """A finished step, the same on all ranks."""

    values: dict[str, float]
    """Empty unless the step is logged, saved or evaluated: reading them makes the host wait."""
    stop_signal: int


class Training(LightningModule):
    model: Model
    _examples: Sequence[Example]
    stored: StoredModel
    """All of the model but its weights."""

    def __init__(
        self,
        task: Task,
        data: TrainingData,
        hardware: Hardware,
        ranks: Ranks,
        folder: RunFolder,
        step: int,
    ) -> None:
        """`step` is that of the checkpoint to resume, or 0. Only the first rank's counts."""
        super().__init__()
        self.task, self.config, self.data = task, task.config, data
        self.hardware, self.ranks, self.folder, self.step = hardware, ranks, folder, step
        self.report: StepReport | None = None
        self.stop_request = StopRequest()
        self._resumed: Checkpoint | None = None
        self._parts: list[dict[str, Tensor]] = []
        """The values to log, for each batch that this step has accumulated so far."""
        self._feedback: list[Tensor] = []
        self._unread: list[tuple[list[dict[str, Tensor]], Tensor]] = []
        """Each step's parts and gradient norm, on the device."""

    def setup(self, stage: str) -> None:
        self.ranks.start_watching()
        self.step = self.ranks.gather(self.step)[0]
        self.ranks.first_then_rest(self._retrieve)
        if self.config.train.teacher and writes_sentences(self.config):
            blocked = self.data.blocked_references
            self._examples = with_teachers_targets(self._examples, self.config, blocked, self.ranks)
        release_memory()
        self.ranks.first_then_rest(self._prepare)

    def train_dataloader(self) -> Iterator[Batch]:
        """This rank's batches, `accumulation` of them for each step."""
        loader = DataLoader(
            self._steps,
            batch_size=None,
            sampler=range(self.step, self.config.train.steps),
            collate_fn=_unchanged,
            num_workers=self.hardware.workers,
            pin_memory=self.hardware.on_gpu,
            worker_init_fn=obey_only_the_parent,
            generator=torch.Generator(),
        )
        for batches in loader:
            if isinstance(batches, RadiError):
                raise batches
            yield from batches

    def transfer_batch_to_device(
        self, batch: Batch, device: torch.device, dataloader_idx: int
    ) -> Batch:
        """Lightning would take examples apart too."""
        return {
            name: value.to(device, non_blocking=True) if isinstance(value, Tensor) else value
            for name, value in batch.items()
        }

    def configure_model(self) -> None:
        for block in self.model.blocks():
            if self.config.train.compile:
                block.forward = compiled(block.forward, dynamic=True)
            if self.config.train.gradient_checkpointing:
                block.forward = partial(recomputed, block.forward, use_reentrant=False)
        if self.hardware.sharded:
            mesh = self.device_mesh["data_parallel"]  # type: ignore[index]
            # Embedding tables stay outside the blocks, and so in float32.
            dtype = torch.bfloat16 if self.hardware.precision == "bf16" else None
            policy = MixedPrecisionPolicy(dtype, reduce_dtype=torch.float32)
            for block in self.model.blocks():
                fully_shard(block, mesh=mesh, mp_policy=policy)
            fully_shard(self.model, mesh=mesh)

    def configure_optimizers(self) -> Any:
        train, resumed, first = self.config.train, self._resumed, self.step + 1
        # Lightning leaves gradients scaled for a fused optimiser, which would spoil their norm.
        optimiser = optim.adamw(self.model, train, fused=self.hardware.precision != "fp16")
        decay = setup_of(self.config).ema_decay(train)
        self.averaged = optim.AveragedWeights(self.model, decay, resumed.ema if resumed else None)
        if resumed:
            optim.load_optimiser_state(optimiser, self.model, resumed.optimizer)
            if resumed.loss_scaler:
                self.trainer.precision_plugin.load_state_dict(resumed.loss_scaler)
        self._resumed = None
        schedule = LambdaLR(optimiser, lambda done: optim.rate_factor(train, first + done))
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        self.report = None
        # Dropout is all that draws from the global generator.
        part = [len(self._parts)] if self.collator.accumulates else []
        torch.manual_seed(derive_seed(self.config.seed, self.step, self.global_rank, *part))
        if isinstance(self.model, FSDPModule):  # Lightning does this only for DDP.
            is_last_part = len(self._parts) + 1 == self.hardware.accumulation
            self.model.set_requires_gradient_sync(is_last_part)
        loss = self.model(batch)
        values = {"loss": loss.total, **{f"loss_{name}": term for name, term in loss.terms.items()}}
        if "passages_read" in batch:
            values["passages_read"] = batch["passages_read"].sum() / self.hardware.batch_size
            values["truncated_share"] = batch["truncated"].sum() / self.hardware.batch_size
        self._parts.append({name: value.detach() for name, value in values.items()})
        if loss.feedback is not None:
            self._feedback.append(loss.feedback)
        # The parts are shares of one mean, so undo the averaging over ranks and accumulation.
        return loss.total * (self.hardware.world_size * self.hardware.accumulation)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        self._rate = optimizer.param_groups[0]["lr"]
        weights = [weight for weight in self.model.parameters() if weight.grad is not None]
        norm = torch.nn.utils.get_total_norm([w.grad for w in weights if w.grad is not None])
        if self.config.train.clip:
            torch.nn.utils.clip_grads_with_norm_(weights, self.config.train.clip, norm)
        self._unread.append((self._parts, optim.unsharded(norm)))
        self._parts = []

    def optimizer_step(self, *arguments: Any, **keywords: Any) -> None:
        super().optimizer_step(*arguments, **keywords)
        self.step += 1
        self.averaged.update(self.step)
        if self.model.loss_observer:
            timesteps, losses = self.ranks.joined(torch.cat(self._feedback)).unbind(1)
            self.model.loss_observer.observe(timesteps.long(), losses)
        self._feedback = []
        train, stop_signal = self.config.train, max(self.ranks.numbers(self.stop_request.number))
        schedules = (train.log_every, train.checkpoint_every, self.config.eval.every)
        read = self.step == 1 or stop_signal or any(map(self.is_due, schedules))
        self.report = StepReport(self._read_values() if read else {}, stop_signal)

    def is_due(self, every: int) -> bool:
        """At each multiple of `every` and at the last step; never if `every` is 0."""
        step = self.step
        return every > 0 and step > 0 and (step % every == 0 or step == self.config.train.steps)

    def snapshot(self) -> Checkpoint:
        """All that resuming needs, whole on the first rank. All ranks must call this together."""
        kept, observer = self.ranks.is_first, self.model.loss_observer
        return Checkpoint(
            step=self.step,
            files=self._files,
            raw=optim.whole(self.model.stored_weights(), kept),
            ema=optim.whole(self.averaged.averages, kept),
            optimizer=optim.optimiser_state(self.trainer.optimizers[0], self.model, kept),
            training_state=optim.whole(observer.state() if observer else {}, kept),
            loss_scaler=self.trainer.precision_plugin.state_dict(),
        )

    def _retrieve(self) -> None:
        with tf32(False):  # Hits are cached for runs of any precision.
            self._examples, self.holdout = setup_of(self.config).with_passages(self.task, self.data)

    def _prepare(self) -> None:
        config, setup, resumed = self.config, setup_of(self.config), None
        examples = self._examples
        if self.step:
            path = self.folder.checkpoint(self.step)
            self._resumed = read_checkpoint(path)
            resumed = from_checkpoint(self._resumed, "raw", path)
            config = replace(config, model=resumed.config.model)
        config = with_lengths(setup, config, examples)
        strategy = "fsdp" if self.hardware.sharded else "ddp"
        train = replace(config.train, precision=self.hardware.precision, strategy=strategy)
        used = replace(config, train=train)
        if resumed:
            model = setup.resumed_model(used, resumed).train()
        else:
            model = setup.initial_model(used, examples).train()
        model.check_sampling(config.sample)
        if self._resumed and model.loss_observer:
            model.loss_observer.load_state(self._resumed.training_state)
        collator = model.training_collator(config, examples)
        self.model, self.collator = model, collator
        if not resumed:
            for note in length_notes(collator, config, self.data, examples):
                notice(note)
        order = collator.order(config, self.data, examples)
        self._steps = _Steps(order, collator, config.seed, self.hardware.parts(self.ranks.rank))
        self.stored = StoredModel(
            model.name,
            config,
            model.describe(),
            resumed.origin if resumed else self._origin(),
            model.files(),
            self.data.train_sentences,
            self.data.blocked_references,
            name=config.run.dir,
        )
        self._files = self.stored.small_files()

    def _origin(self) -> dict[str, Any]:
        data, train = self.data, self.config.train
        sources = [open_model(train.init)] if train.init else []
        if train.teacher and writes_sentences(self.config):
            sources.append(find_teacher(self.config)[0])
        tainted = any(source.origin.get("unfiltered") for source in sources)
        return {
            "data": data.name,
            "source": "concepts" if data.train and data.train[0].concepts else "text",
            "unfiltered": self.task.unfiltered({"unfiltered": tainted}),
            "fingerprints": data.fingerprints,
            "versions": provenance.versions(),
            "commit": provenance.commit(),
            "plugins": plugin_packages(),
        }

    def _read_values(self) -> dict[str, float]:
        """The latest step's, after checking all the steps since the last reading."""
        ours = [
            ([{name: float(v) for name, v in part.items()} for part in parts], float(norm))
            for parts, norm in self._unread
        ]
        self._unread = []
        steps = zip(*self.ranks.gather(ours), strict=True)
        for step, of_ranks in enumerate(steps, self.step - len(ours) + 1):
            parts, norm = [part for own, _ in of_ranks for part in own], of_ranks[0][1]
            values = {name: sum(part[name] for part in parts) for name in parts[0]}
            # Under loss scaling, an overflow in the gradients is expected, and its step is skipped.
            sound_gradients = math.isfinite(norm) or self.hardware.precision == "fp16"
            if not (math.isfinite(values["loss"]) and sound_gradients):
                self.ranks.fail(self._divergence(step, values["loss"], norm))
        values["learning_rate"] = self._rate
        if math.isfinite(norm):
            values["gradient_norm"] = norm
        return values

    def _divergence(self, step: int, loss: float, norm: float) -> RadiError:
        saved = self.folder.saved_steps()
        kept = f"{self.folder.checkpoint(saved[-1])} is intact" if saved else "nothing was saved"
        remedy = "start a run with a lower train.learning_rate"
        if self.hardware.precision != "fp32":
            remedy = f"resume with train.precision=fp32, or {remedy}"
        return RadiError(
            f"training stopped at step {step}, as the loss ({loss:.3g}) or its gradient norm "
            f"({norm:.3g}) is not finite; {kept}; {remedy}"
        )


class _Steps(Dataset[list[Batch] | RadiError]):
    def __init__(self, order: Order, collator: Collator, seed: int, parts: list[slice]) -> None:
        self._order, self._collator, self._seed, self._parts = order, collator, seed, parts

    def __getitem__(self, step: int) -> list[Batch] | RadiError:
        seed = derive_seed(self._seed, "batch", step)
        try:
            return self._collator.training_batches(self._order.examples_at(step), seed, self._parts)
        except RadiError as error:
            return error  # Raised in a loader process, it would come back with a traceback.


def _unchanged(batches: Any) -> Any:
    return batches
