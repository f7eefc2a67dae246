"""`radi import-genie`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from radi.cli.options import Json, print_json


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
    as_json: Json = False,
) -> None:
    """Turn a GENIE checkpoint into a MODEL."""
    from radi.models.genie.importing import import_checkpoint

    model = import_checkpoint(checkpoint, encoder, out, source_length, target_length)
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
