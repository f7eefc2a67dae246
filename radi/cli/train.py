"""`radi train` and `radi demo`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from radi.cli.options import Json, Overrides, print_json
from radi.console import notice

if TYPE_CHECKING:
    from radi.config.schema import Config

_SENTENCES_SHOWN, _PASSAGES_SHOWN = 5, 2


def train(
    recipe: Annotated[str, typer.Argument(help="A name in configs/, or a YAML file.")],
    overrides: Overrides = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Print the settings, the model's size and what is missing."),
    ] = False,
    check: Annotated[
        bool,
        typer.Option("--check", help="Exit with 2 if anything is missing; else estimate memory."),
    ] = False,
    slurm: Annotated[
        bool, typer.Option("--slurm", help="Write and submit a SLURM job that requeues itself.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Index, retrieve, train, export and evaluate. The same command again resumes."""
    from radi.config.recipes import load_config, parse_overrides
    from radi.training.launcher import check_run

    config = load_config(recipe, overrides or [])
    check_run(config, parse_overrides(overrides or []), here=not (dry_run or slurm))
    if check:
        _show_check(config, slurm, as_json)
    elif dry_run:
        _show_plan(config, slurm, as_json)
    elif slurm:
        _submit(config, as_json)
    else:
        _train(config, as_json)


def _submit(config: Config, as_json: bool) -> None:
    from radi.experiments.slurm import submit

    job = submit(config)
    if as_json:
        print_json({"job": job})
    else:
        print(job)


def _train(config: Config, as_json: bool) -> None:
    from radi.cli.tables import print_report
    from radi.training import run

    evaluation = run.train(config)
    if evaluation:
        show = print_json if as_json else print_report
        show(evaluation.report)


def demo(
    overrides: Overrides = None,
    data: Annotated[
        str | None, typer.Option(help="CommonGen. Default: the hub's, else the bundled sample.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what the shipped model writes, then train a small one for a few minutes."""
    from radi.cli.tables import print_report
    from radi.experiments.demo import demo_config, next_command, shipped_model_records
    from radi.retrieval.paths import check_paths
    from radi.training import run

    config = demo_config(data, overrides or [])
    check_paths(config)
    records = None if as_json else shipped_model_records()
    if records:
        fallback = records[0].get("fallback_corpus")
        corpus = f"the fallback corpus '{fallback}'" if fallback else "the open corpus"
        _show_records(f"checkpoints/commongen-genie, a diffusion model, with {corpus}:", records)
    evaluation = run.train(config)
    if not evaluation:
        return
    if as_json:
        print_json(evaluation.report)
        return
    _show_records(f"The small {config.model.family} model just trained:", evaluation.records)
    print_report(evaluation.report)
    print(f"\nNext: {next_command(config)}")


def _show_records(heading: str, records: list[dict[str, Any]]) -> None:
    print(heading)
    for record in records[:_SENTENCES_SHOWN]:
        print(f"\n{' '.join(record['concepts']) or record['source']}")
        for passage in record["passages"][:_PASSAGES_SHOWN]:
            print(f"  retrieved: {passage}")
        print(f"  written:   {record['prediction']}")
    print(flush=True)


def _show_check(config: Config, slurm: bool, as_json: bool) -> None:
    from radi.experiments.slurm import check_job
    from radi.training.preflight import check

    found = check_job(config) if slurm else check(config)
    if as_json:
        print_json(found)
        return
    memory, done = found["memory_gb"], f"{found['resumes_from']:,} of {config.train.steps:,}"
    parts = ", ".join(f"{name} {_size(gb)}" for name, gb in memory.items())
    print(f"Nothing is missing. Data: {found['data']}. Steps done: {done}.")
    print(
        f"Each of {found['devices']} device(s) needs about {_size(sum(memory.values()))} "
        f"in {found['precision']}: {parts}."
    )
    for note in found["notes"]:
        print(f"Note: {note}")


def _size(gb: float) -> str:
    return f"{gb:.1f} GB" if gb >= 1 else f"{gb * 1000:.3g} MB"


def _show_plan(config: Config, slurm: bool, as_json: bool) -> None:
    from radi.config.keys import with_absolute_paths
    from radi.config.recipes import to_yaml
    from radi.training.preflight import plan

    found = plan(config)
    if slurm:
        from radi.experiments.slurm import job_script

        found["job_script"] = job_script(config, standalone=True)
    if as_json:
        print_json(found)
        return
    parameters = "unknown"
    if found["parameters"]:
        about = "" if found["parameters_exact"] else "about "
        parameters = f"{about}{found['parameters']:,}"
    lines = [
        f"Data: {found['data'] or 'unknown'}",
        f"Parameters: {parameters}",
        f"Hardware, as seen from this machine: {found['hardware'] or 'unknown'}",
        f"Starts at step: {found['resumes_from'] or 0:,}",
        *(f"Missing: {problem}" for problem in found["missing"]),
        *(f"Missing metric {name}: {why}" for name, why in found["missing_metrics"].items()),
    ]
    if not (found["missing"] or found["missing_metrics"]):
        lines.append("Nothing is missing.")
    lines += [f"Note: {note}" for note in found["notes"]]
    if slurm:
        notice("\n".join(lines))
        print(found["job_script"].rstrip())
        return
    # As comments, so that the output is a recipe.
    print(to_yaml(with_absolute_paths(config)) + "\n".join(f"# {line}" for line in lines))
