"""Components by name: built in, from entry points, or from `radi.register`."""

from __future__ import annotations

import base64
import os
import pickle
import pkgutil
import sys
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, ClassVar, TypeVar

from radi.errors import RadiError, first_line

T = TypeVar("T", bound=type)
_INHERITED = "RADI_REGISTERED"
"""Carries what `register` was given to the other processes of a job."""


class Component:
    """A plugin's `Settings` are its config keys: SECTION.NAME.FIELD, such as eval.length.unit."""

    name: ClassVar[str]

    @dataclass
    class Settings:
        pass

    @classmethod
    def settings_from(cls, section: Any) -> Any:
        return cls.Settings(**(section.options.get(cls.name, {}) if section else {}))


class Configured(Component):
    """A component that is made from the config section which holds its keys."""

    def __init__(self, section: Any = None) -> None:
        self.settings = self.settings_from(section)


class Registry:
    """Classes are imported when they are first asked for. Stored files hold only their names."""

    def __init__(self, kind: str, section: str, base: str, **built_in: str) -> None:
        self.kind, self.section, self._base, self.built_in = kind, section, base, built_in
        self.registered: dict[str, type] = {}
        self.packages: dict[str, str] = {}
        """The version of each plugin package that has been loaded."""

    def __contains__(self, name: object) -> bool:
        return name in self.built_in or name in list(self)

    def __iter__(self) -> Iterator[str]:
        _register_inherited()
        return iter(self.built_in | self.registered | self._entry_points)

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise RadiError(f"there is no {self.kind} '{name}'; choose {self.choices}")
        if name in self.built_in:
            component = pkgutil.resolve_name(self.built_in[name])
            component.name = name
            return component
        if name not in self.registered:
            self.add(name, self._load(name))
        return self.registered[name]

    @property
    def choices(self) -> str:
        return f"one of {', '.join(self)}, or install the plugin that adds it to {self._group}"

    @property
    def _group(self) -> str:
        return f"radi.{self.kind}{'es' if self.kind.endswith('s') else 's'}"

    def add(self, name: str, component: T) -> T:
        # The kinds of one section share its keys, which go by their names.
        others = (one for one in registries_of(self.section) if one is not self)
        taken = name in self.built_in or any(name in one for one in others)
        if taken or not name.replace("-", "_").isidentifier():
            raise RadiError(f"a {self.kind} cannot be named '{name}'; use a new, plain word")
        base = pkgutil.resolve_name(self._base)
        if not (isinstance(component, type) and issubclass(component, base)):
            raise RadiError(f"the {self.kind} '{name}' must be a subclass of radi.{base.__name__}")
        component.name = name  # type: ignore[attr-defined]
        self.registered[name] = component
        return component

    @cached_property
    def _entry_points(self) -> dict[str, Any]:
        from importlib.metadata import entry_points

        return {point.name: point for point in entry_points(group=self._group)}

    def _load(self, name: str) -> type:
        point = self._entry_points[name]
        try:
            component = point.load()
        except Exception as error:  # It is not radi's code, and may raise anything.
            raise RadiError(
                f"the {self.kind} '{name}' of {point.dist.name} does not load "
                f"({first_line(error)}); mend or reinstall that package"
            ) from error
        self.packages[point.dist.name] = point.dist.version
        return component


TASKS = Registry(
    "task",
    "data",
    "radi.tasks.base:Task",
    sentences="radi.tasks.sentences:Sentences",
    text="radi.tasks.text:Text",
    qa="radi.tasks.questions:Questions",
)
RETRIEVERS = Registry(
    "retriever",
    "retrieval",
    "radi.retrieval.base:Retriever",
    none="radi.retrieval.base:Retriever",
    bm25="radi.retrieval.bm25:BM25",
    lucene="radi.retrieval.lucene:Lucene",
    dpr="radi.retrieval.dense.retriever:Dense",
    hybrid="radi.retrieval.hybrid:Hybrid",
    file="radi.retrieval.hits_file:HitsFile",
)
MODELS = Registry(
    "model",
    "model",
    "radi.models.base:Model",
    genie="radi.models.genie.model:GenieModel",
    pointer="radi.models.pointer.model:PointerModel",
    masked="radi.models.masked.model:MaskedModel",
    seq2seq="radi.models.seq2seq.model:Seq2Seq",
    dpr="radi.models.retrievers.dpr:DualEncoder",
    ranker="radi.models.retrievers.ranker:Ranker",
)
_METRICS_IN_THE_PAPERS_ORDER = (
    *("bleu1", "bleu2", "bleu3", "bleu4", "nist"),
    *("precision", "recall", "f1", "exact_match", "rouge1"),
    *("rouge_l", "meteor", "cider", "spice", "coverage", "constraints_met"),
    *("slot_errors", "exact_names"),
    *("ngram_recall", "drift", "copy_rate", "redundancy"),
    *("answer_length", "seconds", "tokens_per_second"),
)
METRICS = Registry(
    "metric",
    "eval",
    "radi.metrics.base:Metric",
    **{
        name: f"radi.metrics.built_in:{name.title().replace('_', '')}"
        for name in _METRICS_IN_THE_PAPERS_ORDER
    },
)
SAMPLERS = Registry(
    "sampler",
    "sample",
    "radi.diffusion.samplers:Sampler",
    **{
        "ancestral": "radi.diffusion.samplers:Ancestral",
        "ddim": "radi.diffusion.samplers:DDIM",
        "dpm-solver++": "radi.diffusion.samplers:DPMSolver",
        "fresh-noise": "radi.diffusion.samplers:FreshNoise",
    },
)
GUIDANCE = Registry("guidance", "sample", "radi.diffusion.guidance:Guidance")
SCHEDULES = Registry(
    "schedule",
    "model",
    "radi.diffusion.schedule:Schedule",
    sqrt="radi.diffusion.schedule:Sqrt",
    cosine="radi.diffusion.schedule:Cosine",
    linear="radi.diffusion.schedule:Linear",
)
LOSSES = Registry(
    "loss",
    "model",
    "radi.diffusion.losses:DiffusionLoss",
    **{
        "cross-entropy": "radi.diffusion.losses:CrossEntropy",
        "mse": "radi.diffusion.losses:MSE",
        "noise-mse": "radi.diffusion.losses:NoiseMSE",
    },
)
REGISTRIES = {
    registry.kind: registry
    for registry in (TASKS, RETRIEVERS, MODELS, METRICS, SAMPLERS, GUIDANCE, SCHEDULES, LOSSES)
}


def registries_of(section: str) -> list[Registry]:
    return [registry for registry in REGISTRIES.values() if registry.section == section]


def register(kind: str, name: str) -> Callable[[T], T]:
    """A class decorator that adds a component, such as a retriever or a sampler, under `name`."""
    if kind not in REGISTRIES:
        raise RadiError(f"cannot register a '{kind}'; choose one of {', '.join(REGISTRIES)}")
    return lambda component: REGISTRIES[kind].add(name, component)


def plugin_packages() -> dict[str, str]:
    return {name: v for one in REGISTRIES.values() for name, v in one.packages.items()}


def environment_for_child() -> dict[str, str]:
    """With which another process has these classes too, even those of a notebook."""
    import cloudpickle

    classes = {
        (kind, name): component
        for kind, registry in REGISTRIES.items()
        for name, component in registry.registered.items()
        if name not in registry._entry_points
    }
    try:
        packed = base64.b64encode(zlib.compress(cloudpickle.dumps(classes))).decode()
    except Exception as error:
        raise RadiError(
            f"a registered class cannot be sent to other processes ({first_line(error)}); "
            "define it in a module"
        ) from error
    return {_INHERITED: packed, "PYTHONPATH": os.pathsep.join(sys.path)} if classes else {}


@cache
def _register_inherited() -> None:
    if os.environ.get(_INHERITED):
        classes = pickle.loads(zlib.decompress(base64.b64decode(os.environ[_INHERITED])))
        for (kind, name), component in classes.items():
            REGISTRIES[kind].add(name, component)
