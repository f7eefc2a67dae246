"""`radi index`, `radi queries`, `radi search` and `radi evaluate-retrieval`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from radi.cli.jobs import submit_command, without_slurm_keys
from radi.cli.options import DryRun, Json, Overrides, Slurm, print_json
from radi.cli.tables import print_table
from radi.config.retrieval import (
    DEFAULT_ENCODER,
    DENSE_KINDS,
    FILE,
    POOLINGS,
    RetrievalConfig,
)
from radi.errors import RadiError
from radi.registry import RETRIEVERS

_KINDS = "|".join(kind for kind in RETRIEVERS.built_in if kind not in ("none", FILE))
_QUALITY_KEYS = (
    "data.path",
    "data.source_column",
    "data.target_column",
    "eval.split",
    "eval.limit",
)
_QUALITY_COLUMNS = ("coverage", "passage_coverage", "reference_overlap", "passages")

QueryEncoder = Annotated[
    str | None,
    typer.Option(metavar="MODEL", help="The encoder of queries, if they have their own."),
]
Prefix = Annotated[str | None, typer.Option(help="Text that the encoder expects first.")]


def index(
    corpus: Annotated[list[str], typer.Argument(metavar="CORPUS...", help="Files or folders.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The index folder.")],
    kind: Annotated[str, typer.Option(metavar=_KINDS, help="The retriever.")] = "bm25",
    chunk_characters: Annotated[
        int | None, typer.Option(help="Read documents, and cut them into passages of this size.")
    ] = None,
    encoder: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help=f"The dense encoder.  [default: {DEFAULT_ENCODER}]"),
    ] = None,
    query_encoder: QueryEncoder = None,
    pooling: Annotated[
        str | None,
        typer.Option(metavar="|".join(POOLINGS), help="For an encoder whose files name none."),
    ] = None,
    query_prefix: Prefix = None,
    passage_prefix: Prefix = None,
    memory_gb: Annotated[
        float | None, typer.Option(help="Compress a dense index above this size.  [default: 8]")
    ] = None,
    devices: Annotated[
        int | None, typer.Option(help="Devices that encode.  [default: all GPUs]")
    ] = None,
    slurm: Slurm = False,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Build a retrieval index. The same command again resumes."""
    from radi.retrieval.indexer import check_index_job, index_corpus

    dense = {
        "encoder": encoder,
        "query_encoder": query_encoder,
        "pooling": pooling,
        "query_prefix": query_prefix,
        "passage_prefix": passage_prefix,
        "memory_gb": memory_gb,
        "devices": devices,
    }
    config = _settings(kind=_checked(kind), chunk_characters=chunk_characters, **dense)
    config.corpus, job_keys = without_slurm_keys(corpus, slurm, dry_run)
    _refuse_unused(kind, dense)
    if not config.corpus:
        raise RadiError("name the corpus to index")
    if slurm:
        check_index_job(config, out.expanduser())
        options = {"out": out, "kind": kind, "chunk_characters": chunk_characters, **dense}
        keys = [f"slurm.gpus={kind in DENSE_KINDS}", *job_keys]
        submit_command(["index", *config.corpus], options, keys, out, devices or 1, dry_run, json)
        return
    built = index_corpus(config, out.expanduser())
    size = sum(built.sizes.values())
    if json:
        print_json({"index": str(out), "kind": kind, "passages": built.passages, "bytes": size})
    else:
        print(f"{out}: {kind} index of {built.passages:,} passages, {size / 1e6:,.2f} MB")


def search(
    index: Annotated[
        Path, typer.Argument(metavar="INDEX", help="A folder made by `radi index` or Pyserini.")
    ],
    query: Annotated[str | None, typer.Argument(metavar="[QUERY]", help="Plain words.")] = None,
    queries: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Many queries, a line each, or ID<tab>QUERY."),
    ] = None,
    top_k: Annotated[int, typer.Option(min=1, help="Hits a query.")] = 10,
    kind: Annotated[
        str | None, typer.Option(metavar="bm25|dpr", help="Search one part of a hybrid index.")
    ] = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Where the index's encoder has moved to.")
    ] = None,
    query_encoder: QueryEncoder = None,
    reranker: Annotated[
        str | None, typer.Option(metavar="MODEL", help="A cross-encoder that reorders the hits.")
    ] = None,
    layout: Annotated[
        str, typer.Option("--format", metavar="text|trec", help="trec is a run for trec_eval.")
    ] = "text",
    json: Json = False,
) -> None:
    """Search an index."""
    from radi.retrieval.base import Query
    from radi.retrieval.index import read_index
    from radi.retrieval.search import search_index
    from radi.retrieval.trec import read_queries, run_lines

    if (query is None) == (queries is None):
        raise RadiError("give either a query or --queries FILE")
    if layout not in ("text", "trec") or (json and layout == "trec"):
        raise RadiError(f"--format cannot be '{layout}' here; give text or trec, or else --json")
    dense = {"encoder": encoder, "query_encoder": query_encoder}
    config = _settings(top_k=top_k, reranker=reranker, **dense)
    config.index = str(index)
    config.kind = _checked(kind) if kind else read_index(index.expanduser()).plan.kind
    _refuse_unused(config.kind, dense)
    # An argument may hold bytes that are not text.
    typed = (query or "").encode(errors="replace").decode()
    asked = read_queries(queries) if queries else [Query("1", typed)]
    for one, hits in zip(asked, search_index(config, [one.text for one in asked]), strict=True):
        if json:
            found = [{f: getattr(h, f) for f in ("id", "text", "score", "source")} for h in hits]
            print_json({"id": one.id, "query": one.text, "hits": found})
        elif layout == "trec":
            for line in run_lines(one, hits, f"radi-{config.kind}"):
                print(line)
        else:
            print(_one_line(one.text))
            for hit in hits:
                print(f"{hit.score:9.4f}  {_one_line(hit.text)}  [{_one_line(hit.id)}]")


def queries(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="SPLIT... [KEY=VALUE]...", help="train, dev or test; data.path=PATH."
        ),
    ],
    recipe: Annotated[
        str | None, typer.Option(help="Take the data from this recipe, with its captions.")
    ] = None,
) -> None:
    """Print the queries of some splits as ID<tab>QUERY, for any retriever to search."""
    from radi.config.recipes import load_config, looks_like_override, with_overrides
    from radi.config.schema import Config
    from radi.tasks.base import task_of

    splits = [word for word in arguments if not looks_like_override(word)]
    if not splits:
        raise RadiError("name a split, as in: radi queries dev data.path=PATH")
    base = load_config(recipe) if recipe else Config()
    task = task_of(with_overrides(base, [word for word in arguments if word not in splits]))
    for query in dict.fromkeys(query for split in splits for query in task.queries(split)):
        print(*query, sep="\t")


def evaluate_retrieval(
    overrides: Overrides = None,
    kinds: Annotated[
        str | None,
        typer.Option(metavar="bm25,dpr", help="Retrievers to compare.  [default: retrieval.kind]"),
    ] = None,
    json: Json = False,
) -> None:
    """Measure retrieved passages against concepts and references."""
    from radi.config.recipes import parse_overrides, with_overrides
    from radi.config.schema import Config
    from radi.retrieval.quality import compare_retrievers
    from radi.tasks.base import task_of

    for name in parse_overrides(overrides or []):
        if name == "data.task":
            raise RadiError(
                "evaluate-retrieval measures only the task sentences; for another task, "
                "score the top hit with: radi evaluate copy data.task=TASK data.path=PATH"
            )
        if not name.startswith("retrieval.") and name not in _QUALITY_KEYS:
            raise RadiError(
                f"{name} has no effect here; use retrieval.*, {', '.join(_QUALITY_KEYS)}"
            )
    config = with_overrides(Config(), overrides or [])
    names = [_checked(kind.strip()) for kind in (kinds or config.retrieval.kind).split(",")]
    report = compare_retrievers(config, names, task_of(config).query_id)
    if json:
        print_json(report)
        return
    mark = ", UNFILTERED" if report["unfiltered"] else ""
    print("{data}, split {split}, {count:,} examples, top {top_k}".format(**report) + mark)
    rows = [
        [kind, *("-" if found[c] is None else f"{found[c]:.2f}" for c in _QUALITY_COLUMNS)]
        for kind, found in report["retrievers"].items()
    ]
    print_table(["", *(column.replace("_", " ") for column in _QUALITY_COLUMNS)], rows)


def _settings(**options: Any) -> RetrievalConfig:
    """Options as `retrieval` keys, checked as those are."""
    from radi.config.recipes import with_settings
    from radi.config.schema import Config

    given = {name: value for name, value in options.items() if value is not None}
    return with_settings(Config(), {"retrieval": given}, "command line").retrieval


def _checked(kind: str) -> str:
    if kind == "none" or kind not in RETRIEVERS:
        kinds = ", ".join(name for name in RETRIEVERS if name != "none")
        raise RadiError(f"there is no retriever {kind!r}; choose from {kinds}")
    return kind


def _refuse_unused(kind: str, dense_options: dict[str, Any]) -> None:
    given = [name for name, value in dense_options.items() if value is not None]
    if given and kind not in DENSE_KINDS:
        raise RadiError(f"--{given[0].replace('_', '-')} is for dpr and hybrid, not for {kind}")


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
