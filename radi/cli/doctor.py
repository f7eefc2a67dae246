"""`radi doctor` and `radi setup`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import radi
from radi.cli.options import Json, Overwrite, print_json
from radi.console import notice, warn
from radi.errors import RadiError


def doctor(
    gpu: Annotated[
        bool, typer.Option("--gpu", help="Train, resume, sample and time on the GPUs, offline.")
    ] = False,
    device: Annotated[
        str, typer.Option(help="With --gpu: cuda, or cpu for the same checks at a small size.")
    ] = "cuda",
    out: Annotated[Path, typer.Option(help="With --gpu: the file of results.")] = Path(
        "radi-gpu-check.json"
    ),
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """List what works on this machine, and how to get the rest."""
    if gpu:
        if out.expanduser().exists() and not overwrite:
            raise RadiError(f"{out}: exists; choose another --out, or add --overwrite")
        _check_gpus(device, out, as_json)
        return
    from radi.evaluation.doctor import checks

    if as_json:
        print_json({"radi": radi.__version__, "checks": [check._asdict() for check in checks()]})
        return
    for name, works, detail in checks():
        print(f"{'ok' if works else 'missing':9}{name:32}{detail}".rstrip(), flush=True)


def _check_gpus(device: str, out: Path, as_json: bool) -> None:
    if device not in ("cuda", "cpu"):
        raise RadiError(f"--device cannot be '{device}'; give cuda or cpu")
    from radi.experiments.gpu_check.report import check_gpus

    def show(result: dict[str, Any]) -> None:
        line = "{status:9}{name:38}{detail}".format(**result)
        print(line, file=sys.stderr if as_json else sys.stdout, flush=True)

    report = check_gpus(device, out.expanduser().absolute(), show)
    if as_json:
        print_json(report)
    notice(f"Wrote {out}; attach it to a bug report.")
    if any(check["status"] == "failed" for check in report["checks"]):
        raise typer.Exit(1)


def setup(
    what: Annotated[str, typer.Argument(metavar="WHAT", help="What to set up: corpus or spice.")],
    source: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="PLACE",
            help="For corpus, a mirror's address or folder; for spice, a folder with the two jars.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Put the open corpus (34 MB), or CoreNLP for SPICE (385 MB), into the user's cache."""
    if what == "corpus":
        _set_up_corpus(source, as_json)
    elif what == "spice":
        _set_up_spice(Path(source) if source else None, as_json)
    else:
        raise RadiError(
            f"there is nothing named '{what}' to set up; "
            "run 'radi setup corpus' or 'radi setup spice'"
        )


def _set_up_corpus(mirror: str | None, as_json: bool) -> None:
    from radi.data.corpus import OPEN_NAME
    from radi.retrieval.open_corpus import install, sources

    folder, pinned = install(mirror), sources()
    count = sum(part.lines for source in pinned for part in source.parts.values())
    if Path(OPEN_NAME).exists() and not Path(OPEN_NAME).samefile(folder):
        warn(f"here retrieval.corpus=open means your ./open; give retrieval.corpus={folder}")
    if as_json:
        fields = ("name", "makers", "licence", "repository", "commit")
        credits = [{field: getattr(source, field) for field in fields} for source in pinned]
        print_json({"folder": str(folder), "passages": count, "sources": credits})
    else:
        print(*(source.credit for source in pinned), sep="\n")
        print(f"\n{count:,} sentences are in {folder}. Use them with retrieval.corpus=open.")


def _set_up_spice(source: Path | None, as_json: bool) -> None:
    from radi.evaluation.doctor import check_spice
    from radi.metrics.corenlp import install

    folder = install(source)
    _, works, detail = check_spice()
    if not works:
        warn(f"SPICE does not run yet: {detail}")
    if as_json:
        print_json({"folder": str(folder), "works": works})
    else:
        print(f"CoreNLP is in {folder}." + (" SPICE works." if works else ""))
