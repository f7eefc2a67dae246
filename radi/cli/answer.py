"""`radi answer`."""

from __future__ import annotations

import textwrap
from typing import Annotated

import typer

from radi.cli.options import Json, Overrides, print_json
from radi.console import notice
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

    from radi.generation.answerer import Answerer
    from radi.generation.preflight import check_model
    from radi.generation.questions import check_documents
    from radi.generation.systems import open_system

    check_documents(settings)
    check_model(model, settings)
    (record,) = Answerer(open_system(model, settings, recipe=recipe, task="qa")).records([question])
    if as_json:
        print_json(record)
        return
    calls = record["model_calls"]
    cost = f", with {calls} calls of the model." if calls else "."
    notice(f"Answered in {record['seconds']:.1f} s{cost}")
    print(_printable(record["prediction"]))
    for number, hit in enumerate(record["hits"], 1):
        place = hit["id"] if hit["source"] in hit["id"] else f"{hit['source']}: {hit['id']}"
        unread = record["truncated"] and number > record["passages_read"]
        print(f"\n[{number}] {_printable(place)}{' (not read: no room)' * unread}")
        print(textwrap.indent(_printable(hit["text"]), "    "))


def _printable(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() or c in "\n\t" else " " for c in text)
