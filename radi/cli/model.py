"""The commands that take a MODEL: `evaluate`, `generate` and `export`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import radi
from radi.cli.options import Json, Model, Overrides, print_json
from radi.cli.trace import show_trace
from radi.console import notice, warn
from radi.errors import RadiError


def evaluate(
    model: Model,
    overrides: Overrides = None,
    out: Annotated[
        Path | None, typer.Option(help="Where the files go. Default: eval/ in the run folder.")
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(help="Take data, retrieval and decoding from this recipe.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Generate for a split and score it; write predictions.jsonl and metrics.json.

    MODEL may also be a baseline: copy, llm:NAME (a Hugging Face model) or endpoint:NAME.
    """
    from radi.cli.tables import print_report
    from radi.config.loading import parse_overrides

    report = radi.evaluate(model, parse_overrides(overrides or []), out=out, recipe=recipe)
    (print_json if as_json else print_report)(report)


def generate(
    model: Model,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar='"CONCEPTS" [KEY=VALUE]...',
            help='Such as "dog frisbee catch throw", and settings to change.',
        ),
    ] = None,
    input_file: Annotated[
        Path | None, typer.Option("--input", help="A file of inputs, a line each.")
    ] = None,
    template: Annotated[
        str | None, typer.Option(help='Fixed words and gaps, such as "A boy ... in the park."')
    ] = None,
    count: Annotated[int, typer.Option(min=1, help="Different sentences for each input.")] = 1,
    trace: Annotated[bool, typer.Option("--trace", help="Show each sentence forming.")] = False,
    as_json: Json = False,
) -> None:
    """Write a sentence for a set of concepts."""
    from radi.config.loading import looks_like_override, parse_overrides

    settings = parse_overrides([word for word in arguments or [] if looks_like_override(word)])
    words = [word for word in arguments or [] if not looks_like_override(word)]
    if bool(words) == bool(input_file):
        raise RadiError('give either concepts, such as "dog frisbee catch", or --input FILE')
    if words and Path(words[-1][:255]).is_dir() and " " in model and not Path(model).exists():
        raise RadiError(f'the MODEL comes first: radi generate {words[-1]} "{model}"')
    inputs = _input_lines(input_file) if input_file else [" ".join(words)]

    from radi.generation.preflight import check_model

    check_model(model, settings)
    from radi.generation.loaded import load_generator

    generator = load_generator(model, settings)
    if generator.unfiltered:
        warn("UNFILTERED: references may have reached this model")
    for record in generator.records(inputs, template=template, count=count, trace=trace):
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
    raw: Annotated[bool, typer.Option("--raw", help="Raw weights, not averaged ones.")] = False,
    as_json: Json = False,
) -> None:
    """Write a self-contained model folder, with a model card. Settings become its defaults."""
    from radi.config.loading import parse_overrides
    from radi.generation.preflight import check_model

    settings = parse_overrides(overrides or [])
    check_model(model, {})  # Its settings may name paths of the machine that it is for.
    from radi.generation.export import export_model

    origin = export_model(model, out, "raw" if raw else None, settings, compact).origin
    notice(f"Wrote {out}")
    if as_json:
        print_json({"out": str(out), "step": origin.get("step"), "weights": origin.get("weights")})


def _input_lines(path: Path) -> list[str]:
    from radi.data.files import read_lines

    lines = [line.strip() for line in read_lines(path)]
    while lines and not lines[-1]:
        lines.pop()
    if not (lines and all(lines)):
        number = lines.index("") + 1 if lines else 1
        raise RadiError(f"{path}, line {number}: is empty; give an input on every line")
    return lines
