"""What an encoder's files say about how it was trained. No weights are loaded here."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from radi.config.retrieval import POOLINGS
from radi.data.files import parse_json
from radi.data.hub import model_folder
from radi.errors import RadiError
from radi.reading import read_text
from radi.runs.checksums import check_weights, remembered_fingerprint
from radi.runs.fingerprint import fingerprint
from radi.runs.folder import RunFolder

DPR_CLASSES = ("DPRContextEncoder", "DPRQuestionEncoder")
PAIR_FILE, PAIR_VERSION = "retriever.json", 1
RANKER_FILE, RANKER_FOLDER, RANKER_VERSION = "ranker.json", "cross-encoder", 1

_SETTINGS = ("*.json", "vocab.txt", "merges.txt", "*.model")
_SAFETENSORS = ("model*.safetensors", "*_Dense/model.safetensors")
_PICKLED_WEIGHTS = ("pytorch_model*.bin", "*_Dense/pytorch_model.bin")
_POOLING_FLAGS = {
    "cls_token": "cls",
    "mean_tokens": "mean",
    "max_tokens": "max",
    "lasttoken": "last",
}


class Layout(NamedTuple):
    """`pooling` is empty where the files do not name one. `projections` follow the pooling."""

    folder: Path
    dpr_class: str
    pooling: str
    projections: list[Path]
    normalise: bool
    max_length: int | None
    prompts: dict[str, str]


def download(name: str) -> Path:
    """A model's folder, with one copy of its weights: as safetensors where it has them."""
    folder = model_folder(name, [*_SETTINGS, *_SAFETENSORS])
    _refuse_what_radi_trained(name, folder)
    if not any(folder.glob(_SAFETENSORS[0])):
        folder = model_folder(name, [*_SETTINGS, *_PICKLED_WEIGHTS])
    if not (folder / "config.json").is_file():
        raise RadiError(f"{name} has no config.json; name a Hugging Face model")
    return folder


def trained_model(name: str, record: str, version: int) -> tuple[Path, dict[str, Any]] | None:
    """The folder and the `record` of what `radi train` wrote, given its run or its `model/`."""
    for folder in (Path(name).expanduser(), Path(name).expanduser() / "model"):
        saved = read_settings(folder / record)
        if saved:
            if not isinstance(saved, dict) or not isinstance(saved.get("version"), int):
                raise RadiError(f"{folder / record} is damaged; get it again")
            if saved["version"] > version:
                raise RadiError(f"{folder} comes from a newer radi; upgrade radi")
            check_weights(folder / record, saved.get("checksums"))
            return folder, saved
    return None


def _refuse_what_radi_trained(name: str, folder: Path) -> None:
    """Callers have looked for their own kind of run, so this one is unfinished or another kind."""
    run = RunFolder(folder)
    model = run.model if run.exists() else folder
    if (model / PAIR_FILE).is_file():
        raise RadiError(f"{name} holds a dense retriever; use it as retrieval.encoder")
    if (model / RANKER_FILE).is_file():
        raise RadiError(f"{name} holds a ranker; use it as retrieval.reranker")
    settings = read_settings(model / "config.json")
    if isinstance(settings, dict) and {"format_version", "family"} <= settings.keys():
        raise RadiError(f"{name} holds a generator, which scores no passages; name another model")
    if run.exists():
        raise RadiError(f"{name} is an unfinished run; finish it first")


def model_fingerprint(folder: Path) -> str:
    """A digest of the weights and settings, the same for a hub model and for a copy of it."""
    weights = _SAFETENSORS if any(folder.glob(_SAFETENSORS[0])) else _PICKLED_WEIGHTS
    patterns = (*_SETTINGS, "*_Pooling/*.json", "*_Dense/*.json", *weights)
    files = sorted({file for pattern in patterns for file in folder.glob(pattern)})
    return fingerprint([remembered_fingerprint(file) for file in files])


def read_layout(folder: Path) -> Layout:
    """Understands Transformers' DPR classes and the files of Sentence Transformers."""
    try:
        dpr_class = next((name for name in architectures(folder) if name in DPR_CLASSES), "")
        pooling, projections, normalise = "cls" if dpr_class else "", [], False
        for module in read_settings(folder / "modules.json"):
            kind, path = module["type"].rpartition(".")[2], folder / module["path"]
            if kind == "Pooling":
                pooling = _pooling(path / "config.json")
            elif kind == "Dense":
                projections.append(path)
            elif kind == "Normalize":
                normalise = True
            elif kind != "Transformer" or path != folder:
                raise RadiError(f"{folder} needs the module {kind}; choose another encoder")
        usage = read_settings(folder / "config_sentence_transformers.json")
        normalise |= usage.get("similarity_fn_name") == "cosine"
        max_length = read_settings(folder / "sentence_bert_config.json").get("max_seq_length")
        prompts = dict(usage.get("prompts") or {})
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise RadiError(f"{folder} has damaged settings ({error!r}); get it again") from error
    return Layout(folder, dpr_class, pooling, projections, normalise, max_length, prompts)


def architectures(folder: Path) -> list[str]:
    return read_settings(folder / "config.json").get("architectures") or []


def is_cross_encoder(folder: Path) -> bool:
    return any("SequenceClassification" in name for name in architectures(folder))


def read_settings(path: Path) -> Any:
    return parse_json(read_text(path), path) if path.is_file() else {}


def _pooling(path: Path) -> str:
    settings = read_settings(path)
    flags = [key for key, value in settings.items() if key.startswith("pooling_mode_") and value]
    modes = [flag.removeprefix("pooling_mode_") for flag in flags]
    mode = settings.get("pooling_mode") or "+".join(modes)
    pooling = _POOLING_FLAGS.get(mode, mode)
    if pooling not in POOLINGS or not settings.get("include_prompt", True):
        raise RadiError(f"{path}: radi lacks this pooling ({mode}); choose another encoder")
    return pooling
