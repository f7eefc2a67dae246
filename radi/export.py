"""A model folder to hand on, with a card that says what is in it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from radi.bundle import (
    BUNDLE,
    BUNDLED,
    ELSEWHERE,
    bundled,
    copy_into,
    paths_in_use,
    refuse_absent,
    to_supply,
)
from radi.config.data import DataConfig
from radi.config.evaluation import EvalConfig
from radi.config.keys import PATH_KEYS, value_of, with_absolute_paths
from radi.config.migration import settings_of_result
from radi.config.recipes import with_settings
from radi.config.retrieval import FILE
from radi.config.schema import Config
from radi.data.corpus import OPEN_NAME
from radi.data.datasets import COMMONGEN
from radi.data.files import parse_json
from radi.errors import RadiError
from radi.models.keys import refuse_idle_keys, usable_keys
from radi.reading import read_text
from radi.registry import MODELS
from radi.retrieval.search import retrieves
from radi.retrieval.sources import Sources
from radi.store import SENTENCES, StoredModel, check_destination, new_model_in, open_model, run_of
from radi.tasks.base import Task, task_of
from radi.text.words import normalised_words

_OF_ONE_EVALUATION = ("limit", "split", "oracle", "devices", "trace", "prediction_column")


def export_model(
    name: str,
    out: Path,
    weights: str | None,
    settings: Mapping[str, Any],
    compact: bool,
    with_corpus: bool = False,
    overwrite: bool = False,
) -> StoredModel:
    """`settings` become the exported model's defaults."""
    check_destination(out)
    stored = open_model(name, weights)
    family = MODELS[stored.family]
    if stored.bare:
        raise RadiError(f"{name}: is a bare backbone, with nothing to export; use it as it is")
    family.check_use(stored, stored.config)
    refuse_idle_keys(settings, usable_keys(stored, "export"))
    # The run's scores are not those of other settings, or of rounded weights.
    report = None if settings or compact else _own_report(name, stored)
    usual = {f"eval.{key}": getattr(EvalConfig, key) for key in _OF_ONE_EVALUATION}
    changed = with_settings(stored.config, usual | dict(settings), "settings")
    if not compact:  # A compact model keeps no path of this machine.
        changed = with_absolute_paths(changed)
    stored.config = replace(changed, model=stored.config.model)
    task = task_of(stored.config)
    task.check_metrics(stored="eval.metrics" not in settings)
    if "data.path" in settings:
        task.check_default_data()
    if {"retrieval.corpus", "retrieval.index", "retrieval.hits"} & settings.keys():
        stored.origin.get("fingerprints", {}).pop("corpus", None)
    sources: dict[str, Path] = {}
    if with_corpus:
        refuse_absent(name, stored.config, settings, None)
        task.check_retrieval()
        stored.config, sources = bundled(_with_encoders_named(stored.config))
    if compact:
        _strip(stored, settings)
    with new_model_in(out, stored.family, overwrite) as place:
        family.save(stored, place, _card(stored, task, report), compact)
        copy_into(place, sources)
    return stored


def _with_encoders_named(config: Config) -> Config:
    """An index records where its encoders lay, which is of no use on another machine."""
    retrieval = config.retrieval
    if retrieves(retrieval) and retrieval.index and (towers := Sources(retrieval).towers):
        own = towers.query.name if towers.query.name != towers.passage.name else None
        retrieval = replace(retrieval, encoder=towers.passage.name, query_encoder=own)
    return replace(config, retrieval=retrieval)


def _strip(stored: StoredModel, settings: Mapping[str, Any]) -> None:
    """Take out what only made sense on this machine, and the references."""
    names = {
        name: _last_name(value_of(stored.config, name))
        for name in PATH_KEYS
        if name not in settings
    }
    if stored.origin.get("data") == COMMONGEN and "data.path" not in settings:
        names["data.path"] = DataConfig.path
    usual = Config()
    stored.config = replace(
        with_settings(stored.config, names, "settings"),
        run=usual.run,
        slurm=usual.slurm,
        tracking=usual.tracking,
    )
    stored.origin |= {"bits": 8, "data": Path(stored.origin.get("data") or "").name or None}
    # The leak filter compares sets of words.
    stored.blocked_references = sorted(
        {" ".join(sorted(set(normalised_words(s)))) for s in stored.blocked_references}
    )
    if not stored.config.retrieval.include_train:
        stored.train_sentences = []


def _last_name(path: Any) -> Any:
    if isinstance(path, list):
        return list(map(_last_name, path))
    return ELSEWHERE + Path(path).name if path and Path(path).is_absolute() else path


def _card(stored: StoredModel, task: Task, report: dict[str, Any] | None) -> str:
    config, origin = stored.config, stored.origin
    retrieval = config.retrieval
    searched = (
        retrieval.hits if retrieval.kind == FILE else retrieval.corpus or [retrieval.index or ""]
    )
    corpus = [Path(path).name for path in searched if path]
    if stored.train_sentences and retrieval.kind != FILE:
        corpus.append("the training sentences")
    pretrained = config.model.genie.pretrained or config.model.pretrained
    facts = {
        "Family": stored.family,
        **MODELS[stored.family].card_facts(stored),
        "Weights": origin.get("weights"),
        "Bits a weight": origin.get("bits"),
        "Step": origin.get("step"),
        "Started from": Path(config.train.init or pretrained or "nothing").name,
        "Data": origin.get("data") and Path(origin["data"]).name,
        "Examples learned from, at most": config.data.limit,
        "Retrieval": "none"
        if retrieval.kind == "none"
        else f"{retrieval.kind}, top {retrieval.top_k}, from {', '.join(corpus) or 'the data'}",
        "Fallback corpus": ", ".join(retrieval.fallback) or None,
        "Leak filter": "off: UNFILTERED"
        if origin.get("unfiltered")
        else "on"
        if stored.blocked_references
        else None,
        "Seed": config.seed,
        "Versions": ", ".join(f"{k} {v}" for k, v in origin.get("versions", {}).items()),
    }
    example = "dog frisbee catch throw" if origin.get("source") == "concepts" else "YOUR TEXT"
    kind = "autoregressive" if stored.family == "seq2seq" else "diffusion"
    lines = [
        f"---\nlibrary_name: radi\npipeline_tag: {task.pipeline_tag}\ntags: [{kind}]\n---\n",
        f"# A retrieval-augmented {kind} language model\n",
        f"```sh\nradi {task.usage.format(example)}\n```\n",
        *(f"- {name}: {_code_span(value)}" for name, value in facts.items() if value is not None),
        _contents(stored),
    ]
    if report:
        about = "{data}, split {split}, {count} examples, protocol {protocol}, {selection}".format(
            **report | {"data": Path(report["data"]).name}
        )
        lines += [
            f"\n## Scores{' (UNFILTERED)' if report.get('unfiltered') else ''}\n",
            f"{_code_span(about)}. Scale: x100, CIDEr x10.\n",
            *(f"- {metric}: {value:.2f}" for metric, value in report["scores"].items()),
        ]
    return "\n".join(lines) + "\n"


def _contents(stored: StoredModel) -> str:
    held = "the sets of words of " if stored.origin.get("bits") else ""
    held += "the references that the model keeps out of its hits"
    if stored.train_sentences:
        held = f"the training sentences, which are part of the corpus, and {held}"
    text = "\n`config.json` has every setting. " + (
        f"`sentences.json.gz` has {held}: their licence applies to this folder."
        if SENTENCES in MODELS[stored.family].file_names
        else "The backbone's licence applies to this folder."
    )
    if BUNDLED in str(paths_in_use(stored.config)):
        text += f" So does that of `{BUNDLE}/`, which has what the model retrieves from."
    needs = [
        f"- `{key}=PATH`, for {', '.join(_code_span(Path(path).name) for path in paths)}"
        for key, paths in to_supply(stored.config).items()
    ]
    if OPEN_NAME in paths_in_use(stored.config).get("retrieval.corpus", ()):
        needs.append("- the open corpus, which `radi setup corpus` fetches")
    if needs:
        text += "\n\nOn another machine it needs these, or `retrieval.kind=none` to go without:\n\n"
    text += "\n".join(needs)
    if Path(path := stored.config.data.path).is_absolute() or path.startswith(ELSEWHERE):
        text += "\n\nTo evaluate it elsewhere, give `data.path=PATH`, "
        text += f"for {_code_span(Path(path).name)}."
    return text


def _own_report(name: str, stored: StoredModel) -> dict[str, Any] | None:
    """The run's own evaluation, if it was of these very weights."""
    run = run_of(name)
    path = run and run.evaluations / "dev" / "metrics.json"
    if not (path and path.is_file()):
        return None
    report = parse_json(read_text(path), path)
    try:
        settings = settings_of_result(report)
        scored = settings["step"], settings["eval.weights"]
    except (LookupError, TypeError, AttributeError):
        raise RadiError(f"{path}: is no result of radi's; delete it, or evaluate again") from None
    return report if scored == (stored.origin.get("step"), stored.origin.get("weights")) else None


def _code_span(value: object) -> str:
    """So that a file's name stays text."""
    return "`" + " ".join(str(value).replace("`", "'").split()) + "`"
