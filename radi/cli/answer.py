"""`radi answer`."""

from __future__ import annotations

import textwrap
import time
from typing import Annotated

import typer

from radi.cli.options import Json, Overrides, print_json
from radi.console import notice, warn
from radi.errors import RadiError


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
    from radi.config.loading import looks_like_override, parse_overrides

    # An argument may hold bytes that are not text.
    question = question.encode(errors="replace").decode().strip()
    if not question or question.partition("=")[0] in all_keys():
        raise RadiError('the question is missing; write: radi answer MODEL "question" key=value')
    if stray := [word for word in overrides or [] if not looks_like_override(word)]:
        raise RadiError(f"'{stray[0]}' is not key=value; put the question in quotation marks")
    settings = parse_overrides(overrides or [])

    from radi.generation.questions import ask, check_documents
    from radi.generation.systems import open_system

    check_documents(settings)
    system = open_system(model, settings, recipe=recipe, task="qa")
    asked = ask(system.config, question)
    started = time.perf_counter()
    (output,) = system.write([asked])
    seconds, calls = time.perf_counter() - started, getattr(system.writer, "model_calls", None)
    if output.truncated:
        warn(f"the prompt had room for {output.passages_read} of {len(asked.passages)} passages")
    if as_json:
        fields = ("id", "text", "score", "source")
        print_json(
            {
                "question": question,
                "prediction": output.sentence,
                "passages": [passage.text for passage in asked.passages],
                "hits": [{field: getattr(p, field) for field in fields} for p in asked.passages],
                "passages_read": output.passages_read,
                "truncated": output.truncated,
                "system": system.identity,
                "seconds": seconds,
                "model_calls": calls,
            }
        )
        return
    notice(
        f"Answered in {seconds:.1f} s" + (f", with {calls} calls of the model." if calls else ".")
    )
    print(_printable(output.sentence))
    for number, passage in enumerate(asked.passages, 1):
        place = passage.id if passage.source in passage.id else f"{passage.source}: {passage.id}"
        unread = (
            " (not read: no room)" if output.truncated and number > output.passages_read else ""
        )
        print(f"\n[{number}] {_printable(place)}{unread}")
        print(textwrap.indent(_printable(passage.text), "    "))


def _printable(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() or c in "\n\t" else " " for c in text)
