"""The `radi` command. Command modules import heavy libraries inside their functions."""

from __future__ import annotations

import io
import os
import sys
from typing import Annotated

import typer

import radi
from radi.cli import doctor, model, report, retrieval, score, sweep, train
from radi.errors import RadiError, file_errors_explained

app = typer.Typer(
    help=radi.__doc__,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version or context.invoked_subcommand is None:
        print(f"radi {radi.__version__}" if version else context.get_help())
        raise typer.Exit


# Commands, in the order of the help page.
app.command()(train.demo)
app.command()(train.train)
app.command()(model.evaluate)
app.command()(model.generate)
app.command()(model.answer)
app.command()(sweep.sweep)
app.command()(report.report)
app.command()(model.export)
app.command()(model.import_genie)
app.command()(score.score)
app.command()(score.compare)
app.command()(retrieval.index)
app.command()(retrieval.queries)
app.command()(retrieval.search)
app.command()(retrieval.evaluate_retrieval)
app.command()(score.audit)
app.command()(doctor.doctor)
app.command()(doctor.setup)


def run(arguments: list[str]) -> int:
    """Run a command and return its exit status. Bad input is one line and status 2."""
    try:
        with file_errors_explained():
            return app(arguments, prog_name="radi", standalone_mode=False) or 0
    except RadiError as error:
        return _refuse(str(error))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except Exception as error:
        # Typer's usage errors come from click or from its own copy, depending on the version.
        if not hasattr(error, "format_message"):
            raise
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "radi"
        return _refuse(f"{error.format_message().rstrip('.')}; see '{command} --help'")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A locale such as ASCII lacks some characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(run(sys.argv[1:]))


def _refuse(message: str) -> int:
    print("error:", " ".join(message.splitlines()), file=sys.stderr)
    return 2
