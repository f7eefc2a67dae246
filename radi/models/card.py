"""The README.md of an exported model, which says what is in it and what it needs."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from radi.bundle import BUNDLE, BUNDLED, is_local, paths_in_use, to_supply
from radi.config.retrieval import FILE
from radi.config.schema import Config
from radi.data.corpus import OPEN_NAME
from radi.store import SENTENCES, StoredModel
from radi.tasks.base import Task


def model_card(stored: StoredModel, task: Task, report: dict[str, Any] | None) -> str:
    """`report` is an evaluation of these very weights."""
    example = "YOUR TEXT"
    if stored.origin.get("source") == "concepts":
        example = "dog frisbee catch throw"
    kind = "autoregressive" if stored.family == "seq2seq" else "diffusion"
    facts = {name: value for name, value in _facts(stored).items() if value is not None}
    paragraphs = [
        f"---\nlibrary_name: radi\npipeline_tag: {task.pipeline_tag}\ntags: [{kind}]\n---",
        f"# A retrieval-augmented {kind} language model",
        f"```sh\nradi {task.usage.format(example)}\n```",
        "\n".join(f"- {name}: {_code_span(value)}" for name, value in facts.items()),
        _contents(stored),
        *_needs(stored.config),
        *(_scores(report) if report else ()),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _facts(stored: StoredModel) -> dict[str, Any]:
    config, origin = stored.config, stored.origin
    pretrained = config.model.genie.pretrained or config.model.pretrained
    leak_filter = "on" if stored.blocked_references else None
    return {
        "Family": stored.family,
        **stored.storage.card_facts(stored),
        "Weights": origin.get("weights"),
        "Bits a weight": origin.get("bits"),
        "Step": origin.get("step"),
        "Started from": Path(config.train.init or pretrained or "nothing").name,
        "Data": origin.get("data") and Path(origin["data"]).name,
        "Examples learned from, at most": config.data.limit,
        "Retrieval": _retrieval(stored),
        "Fallback corpus": ", ".join(config.retrieval.fallback) or None,
        "Leak filter": "off: UNFILTERED" if origin.get("unfiltered") else leak_filter,
        "Seed": config.seed,
        "Versions": ", ".join(f"{k} {v}" for k, v in origin.get("versions", {}).items()),
    }


def _retrieval(stored: StoredModel) -> str:
    retrieval = stored.config.retrieval
    if retrieval.kind == "none":
        return "none"
    if retrieval.kind == FILE:
        searched = [Path(path).name for path in retrieval.hits]
    else:
        searched = [Path(path).name for path in retrieval.corpus or [retrieval.index or ""] if path]
        if stored.train_sentences:
            searched.append("the training sentences")
    return f"{retrieval.kind}, top {retrieval.top_k}, from {', '.join(searched) or 'the data'}"


def _contents(stored: StoredModel) -> str:
    held = "the references that the model keeps out of its hits"
    if stored.origin.get("bits"):
        held = f"the sets of words of {held}"
    if stored.train_sentences:
        held = f"the training sentences, which are part of the corpus, and {held}"
    sentences = ["`config.json` has every setting."]
    if SENTENCES in stored.storage.file_names:
        sentences.append(f"`{SENTENCES}` has {held}: their licence applies to this folder.")
    else:
        sentences.append("The backbone's licence applies to this folder.")
    if BUNDLED in str(paths_in_use(stored.config)):
        sentences.append(f"So does that of `{BUNDLE}/`, which has what the model retrieves from.")
    return " ".join(sentences)


def _needs(config: Config) -> list[str]:
    needs = [
        f"- `{key}=PATH`, for {', '.join(_code_span(Path(path).name) for path in paths)}"
        for key, paths in to_supply(config).items()
    ]
    if OPEN_NAME in paths_in_use(config).get("retrieval.corpus", ()):
        needs.append("- the open corpus, which `radi setup corpus` fetches")
    paragraphs = []
    if needs:
        paragraphs.append(
            "On another machine it needs these, or `retrieval.kind=none` to go without:"
        )
        paragraphs.append("\n".join(needs))
    if is_local(config.data.path):
        data = _code_span(Path(config.data.path).name)
        paragraphs.append(f"To evaluate it elsewhere, give `data.path=PATH`, for {data}.")
    return paragraphs


def _scores(report: dict[str, Any]) -> list[str]:
    about = "{data}, split {split}, {count} examples, protocol {protocol}, {selection}".format(
        **report | {"data": Path(report["data"]).name}
    )
    return [
        "## Scores (UNFILTERED)" if report.get("unfiltered") else "## Scores",
        f"{_code_span(about)}. Scale: x100, CIDEr x10.",
        "\n".join(f"- {metric}: {value:.2f}" for metric, value in report["scores"].items()),
    ]


def _code_span(value: object) -> str:
    """So that a file's name stays text."""
    return "`" + " ".join(str(value).replace("`", "'").split()) + "`"
