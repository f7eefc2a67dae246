"""The commands that take or make a MODEL."""

from __future__ import annotations

import os
import sys
import textwrap
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import radi
from radi.cli.jobs import submit_command, without_slurm_keys
from radi.cli.options import DryRun, Json, Model, Overrides, Overwrite, Slurm, print_json
from radi.console import notice, warn
from radi.errors import RadiError

_SECONDS_A_STEP, _SECONDS_IN_ALL = 0.1, 2.5


def evaluate(
    model: Model,
    overrides: Overrides = None,
    out: Annotated[
        Path | None, typer.Option(help="Where the files go. Default: eval/ in the run folder.")
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(help="Take data, retrieval and decoding from this recipe.")
    ] = None,
    checkpoints: Annotated[
        str | None,
        typer.Option(
            metavar="all|STEPS", help="Score a run's checkpoints: all, or as in 500,1000."
        ),
    ] = None,
    overwrite: Overwrite = False,
    slurm: Slurm = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Generate for a split and score it; write predictions.jsonl and metrics.json.

    MODEL may also be a baseline: copy, llm:NAME (a Hugging Face model) or endpoint:NAME.
    """
    from radi.cli.tables import print_checkpoints, print_report
    from radi.config.recipes import parse_overrides

    overrides, job_keys = without_slurm_keys(overrides, slurm, dry_run)
    settings = parse_overrides(overrides)
    if slurm:
        from radi.models.lookup import checkpoints_of, model_and_settings
        from radi.store import run_of

        first = checkpoints_of(model, checkpoints)[0] if checkpoints else model
        config, run = model_and_settings(first, settings, "evaluate", recipe)[1], run_of(model)
        options = {"out": out, "recipe": recipe, "checkpoints": checkpoints, "overwrite": overwrite}
        results = out or (run.evaluations if run else Path("runs", "eval"))
        job = (job_keys, results, config.eval.devices, dry_run, as_json)
        submit_command(["evaluate", model, *overrides], options, *job)
    elif checkpoints:
        reports = radi.evaluate_checkpoints(
            model, settings, checkpoints=checkpoints, out=out, recipe=recipe, overwrite=overwrite
        )
        if as_json:
            for report in reports:
                print_json(report)
        else:
            print_checkpoints(reports)
    else:
        report = radi.evaluate(model, settings, out=out, recipe=recipe, overwrite=overwrite)
        (print_json if as_json else print_report)(report)


def generate(
    model: Model,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar='"CONCEPTS" [KEY=VALUE]...',
            help='Such as "dog frisbee catch" or "New York, ice cream", and settings to change.',
        ),
    ] = None,
    input_file: Annotated[
        Path | None, typer.Option("--input", help="Inputs, a line each: text, or JSON Lines.")
    ] = None,
    template: Annotated[
        str | None, typer.Option(help='Fixed words and gaps, such as "A boy ... in the park."')
    ] = None,
    draft: Annotated[
        str | None, typer.Option(help="A sentence to edit, as far as sample.strength says.")
    ] = None,
    passages: Annotated[
        list[str] | None,
        typer.Option("--passage", help="Read this text, and retrieve nothing; repeatable."),
    ] = None,
    count: Annotated[int, typer.Option(min=1, help="Different sentences for each input.")] = 1,
    trace: Annotated[bool, typer.Option("--trace", help="Show each sentence forming.")] = False,
    as_json: Json = False,
) -> None:
    """Write a sentence for a set of concepts, or a text for a source."""
    from radi.config.recipes import looks_like_override, parse_overrides

    settings = parse_overrides([word for word in arguments or [] if looks_like_override(word)])
    words = [word for word in arguments or [] if not looks_like_override(word)]
    if bool(words) == bool(input_file):
        raise RadiError('give either concepts, such as "dog frisbee catch", or --input FILE')
    if words and Path(words[-1][:255]).is_dir() and " " in model and not Path(model).exists():
        raise RadiError(f'the MODEL comes first: radi generate {words[-1]} "{model}"')
    if sum(" " in word for word in words) > 1:
        raise RadiError(
            "give one input, in one pair of quotation marks; for several, use --input FILE"
        )
    inputs = _inputs_in(input_file) if input_file else [" ".join(words)]

    if passages:
        settings["retrieval.kind"] = "none"
    generator = radi.load(model, settings)
    if generator.unfiltered:
        warn("UNFILTERED: references may have reached this model")
    own = [passages] * len(inputs) if passages else None
    for record in generator.records(
        inputs, template=template, draft=draft, passages=own, count=count, trace=trace
    ):
        if as_json:
            print_json(record)
        else:
            if trace:
                show_trace(record)
            print(record["prediction"], *record.get("alternatives", ()), sep="\n")


def export(
    model: Model,
    out: Annotated[Path, typer.Option(help="The folder to write.")],
    overrides: Overrides = None,
    compact: Annotated[
        bool, typer.Option("--compact", help="8 bits a weight, for a model to pass on.")
    ] = False,
    with_corpus: Annotated[
        bool, typer.Option("--with-corpus", help="Copy what it retrieves from into the folder.")
    ] = False,
    raw: Annotated[bool, typer.Option("--raw", help="Raw weights, not averaged ones.")] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a self-contained model folder, with a model card. Settings become its defaults."""
    from radi.config.recipes import parse_overrides

    settings = parse_overrides(overrides or [])
    from radi.export import export_model

    origin = export_model(
        model, out, "raw" if raw else None, settings, compact, with_corpus, overwrite
    ).origin
    notice(f"Wrote {out}")
    if as_json:
        print_json({"out": str(out), "step": origin.get("step"), "weights": origin.get("weights")})


def _inputs_in(path: Path) -> list[Any]:
    from radi.data.delimited import DELIMITED
    from radi.data.files import ending, is_json, read_json_rows
    from radi.reading import read_lines

    if ending(path) in (*DELIMITED, ".parquet"):
        raise RadiError(f"{path} is a table; give lines of text or JSON, or use 'radi evaluate'")
    if is_json(path):
        return [row for _, row in read_json_rows(path)[1]]
    lines = [line.strip() for line in read_lines(path)]
    while lines and not lines[-1]:
        lines.pop()
    if not (lines and all(lines)):
        number = lines.index("") + 1 if lines else 1
        raise RadiError(f"{path}, line {number}: is empty; give an input on every line")
    return lines


def answer(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL", help="A masked model's folder or hub name, a run, or llm:NAME."
        ),
    ],
    question: Annotated[str, typer.Argument(metavar='"QUESTION"', help="In quotation marks.")],
    overrides: Overrides = None,
    recipe: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The settings. Default: the model's own."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Answer a question from your documents, such as retrieval.corpus=my_docs/."""
    from radi.config.keys import all_keys
    from radi.config.recipes import looks_like_override, parse_overrides

    # An argument may hold bytes that are not text.
    question = question.encode(errors="replace").decode().strip()
    if not question or question.partition("=")[0] in all_keys():
        raise RadiError('the question is missing; write: radi answer MODEL "question" key=value')
    stray = [word for word in overrides or [] if not looks_like_override(word)]
    if stray:
        raise RadiError(f"'{stray[0]}' is not key=value; put the question in quotation marks")
    settings = parse_overrides(overrides or [])

    from radi.config.recipes import with_settings
    from radi.config.schema import Config
    from radi.data.documents import document_files
    from radi.pipeline import open_pipeline

    # A corpus without text is refused before a large model is loaded.
    document_files(with_settings(Config(), settings, "command line").retrieval.corpus)
    pipeline = open_pipeline(model, settings | {"data.task": "qa"}, "evaluate", recipe)
    (record,) = pipeline.records([question])
    (print_json if as_json else _print_answer)(record)


def _print_answer(record: Mapping[str, Any]) -> None:
    calls = record["model_calls"]
    cost = f", with {calls} calls of the model." if calls else "."
    notice(f"Answered in {record['seconds']:.1f} s{cost}")
    print(_printable(record["prediction"]))
    for number, hit in enumerate(record["hits"], 1):
        location = hit["id"] if hit["source"] in hit["id"] else f"{hit['source']}: {hit['id']}"
        unread = record["truncated"] and number > record["passages_read"]
        remark = " (not read: no room)" if unread else ""
        print(f"\n[{number}] {_printable(location)}{remark}")
        print(textwrap.indent(_printable(hit["text"]), "    "))


def _printable(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() or c in "\n\t" else " " for c in text)


def show_trace(record: Mapping[str, Any]) -> None:
    """Words from a passage are green in a terminal, and starred elsewhere."""
    from radi.text.inflections import from_passages

    steps, live = record["steps"], sys.stderr.isatty()
    mark = "\x1b[32m{}\x1b[0m" if live and not os.environ.get("NO_COLOR") else "{}*"
    for number, step in enumerate(steps, start=1):
        words = step.split()
        taken = from_passages(words, record.get("concepts", ()), record["passages"])
        shown = [mark.format(w) if given else w for w, given in zip(words, taken, strict=True)]
        print(f"{number:3}  {' '.join(shown)}", file=sys.stderr, flush=True)
        if live:
            time.sleep(min(_SECONDS_A_STEP, _SECONDS_IN_ALL / len(steps)))
    print(f"     ({mark.format('word')}: from a passage)", file=sys.stderr)


def import_genie(
    checkpoint: Annotated[
        Path,
        typer.Argument(
            metavar="CHECKPOINT",
            help="GENIE's model_checkpoint-STEP or ema_0.9999_checkpoint-STEP file.",
        ),
    ],
    encoder: Annotated[
        str,
        typer.Option(
            metavar="DIR_OR_NAME",
            help="The BERT that it was built on, such as google-bert/bert-base-uncased.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")],
    source_length: Annotated[
        int | None,
        typer.Option(min=8, metavar="N", help="The source length in its training. Default: 512."),
    ] = None,
    target_length: Annotated[
        int | None,
        typer.Option(min=3, metavar="N", help="The target length in its training. Default: 154."),
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Turn a GENIE checkpoint into a MODEL."""
    from radi.models.genie.importer import import_checkpoint

    model = import_checkpoint(checkpoint, encoder, out, source_length, target_length, overwrite)
    result = {
        "model": str(out),
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "source_length": model.settings.source_length,
        "target_length": model.settings.target_length,
    }
    if as_json:
        print_json(result)
    else:
        print(
            "Wrote {model}: {parameters:,} parameters, source length {source_length}, "
            "target length {target_length}.\n"
            "To fine-tune it: radi train radi4gcr train.init={model}".format(**result)
        )
