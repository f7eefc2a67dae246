"""A model folder to hand on, with a card that says what is in it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from radi.config.keys import PATH_KEYS, value_of
from radi.config.recipes import with_settings
from radi.config.schema import Config
from radi.data.files import parse_json
from radi.errors import RadiError
from radi.models.keys import refuse_idle_keys, usable_keys
from radi.reading import read_text
from radi.registry import MODELS
from radi.store import SENTENCES, StoredModel, check_destination, new_model_in, open_model, run_of
from radi.tasks.base import Task, task_of
from radi.text.words import normalised_words


def export_model(
    name: str,
    out: Path,
    weights: str | None,
    settings: Mapping[str, Any],
    compact: bool,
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
    reports = [] if settings or compact else list(_reports(name, stored))
    if compact:
        _strip(stored)
    changed = with_settings(stored.config, settings, "settings")
    stored.config = replace(changed, model=stored.config.model)
    task = task_of(stored.config)
    task.check_metrics(stored="eval.metrics" not in settings)
    if "data.path" in settings:
        task.check_default_data()
    if {"retrieval.corpus", "retrieval.index"} & settings.keys():
        stored.origin.get("fingerprints", {}).pop("corpus", None)
    if compact and not stored.config.retrieval.include_train:
        stored.train_sentences = []
    with new_model_in(out, stored.family, overwrite) as place:
        family.save(stored, place, _card(stored, task, reports), compact)
    return stored


def _strip(stored: StoredModel) -> None:
    """Take out what only made sense on this machine, and the references."""
    names = {name: _base_name(value_of(stored.config, name)) for name in PATH_KEYS}
    stored.config = with_settings(stored.config, names, "settings")
    usual = Config()
    stored.config = replace(
        stored.config, run=usual.run, slurm=usual.slurm, tracking=usual.tracking
    )
    stored.origin |= {"bits": 8, "data": _base_name(stored.origin.get("data"))}
    # The leak filter compares sets of words.
    stored.blocked_references = sorted(
        {" ".join(sorted(set(normalised_words(s)))) for s in stored.blocked_references}
    )


def _base_name(path: Any) -> Any:
    if isinstance(path, list):
        return list(map(_base_name, path))
    return Path(path).name if path and Path(path).is_absolute() else path


def _card(stored: StoredModel, task: Task, reports: list[dict[str, Any]]) -> str:
    config, origin = stored.config, stored.origin
    retrieval = config.retrieval
    corpus = [Path(path).name for path in retrieval.corpus]
    corpus += ["the training sentences"] if stored.train_sentences else []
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
    for report in reports:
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
    if SENTENCES not in MODELS[stored.family].file_names:
        return "\n`config.json` has every setting. The backbone's licence applies to this folder."
    held = "the sets of words of " if stored.origin.get("bits") else ""
    held += "the references that the model keeps out of its hits"
    without = "retrieval.kind=none"
    if stored.train_sentences:
        held = f"the training sentences, which are part of the corpus, and {held}"
        without = "retrieval.corpus=[]"
    return (
        f"\n`config.json` has every setting. `sentences.json.gz` has {held}: their licence applies "
        "to this folder. Corpus files are not included; on another machine, give "
        f"`retrieval.corpus=PATH`, or `{without}` to go without."
    )


def _reports(name: str, stored: StoredModel) -> Iterator[dict[str, Any]]:
    """The run's own evaluation, if it was of these very weights."""
    run = run_of(name)
    if run and (path := run.evaluations / "dev" / "metrics.json").is_file():
        report = parse_json(read_text(path), path)
        try:
            scored = report["settings"].get("step"), report["settings"]["eval"]["weights"]
        except (LookupError, TypeError, AttributeError):
            raise RadiError(
                f"{path}: is no result of radi's; delete it, or evaluate again"
            ) from None
        if scored == (stored.origin.get("step"), stored.origin.get("weights")):
            yield report


def _code_span(value: object) -> str:
    """So that a file's name stays text."""
    return "`" + " ".join(str(value).replace("`", "'").split()) + "`"
