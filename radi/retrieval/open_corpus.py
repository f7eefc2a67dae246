"""Making the open corpus from the pinned files that open_corpus.yaml lists."""

from __future__ import annotations

import csv
import gzip
import hashlib
import json
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import yaml

from radi.console import notice
from radi.data.corpus import open_corpus_folder
from radi.errors import RadiError
from radi.progress import track
from radi.runs.atomic import atomic_folder, exclusive
from radi.runs.transfer import check_copy, download
from radi.text.words import normalised_words

GITHUB = "https://raw.githubusercontent.com"
PINS = Path(__file__).with_suffix(".yaml")
_FEWEST_WORDS = 3
_REMEDY = "run 'radi setup corpus' again, or name a mirror or a folder with --from"


class Part(NamedTuple):
    """A file of the corpus. `sha256` is of its text: gzip's bytes depend on the zlib."""

    lines: int
    sha256: str


class Source(NamedTuple):
    """A data set: its `files` with their checksums, and the `parts` that are made of them."""

    name: str
    makers: str
    licence: str
    repository: str
    commit: str
    files: dict[str, str]
    parts: dict[str, Part]

    @property
    def credit(self) -> str:
        return (
            f"{self.name}: {sum(part.lines for part in self.parts.values()):,} sentences\n"
            f"  by {self.makers}\n"
            f"  from https://github.com/{self.repository}/tree/{self.commit}\n"
            f"  Licence: {self.licence}"
        )


def sources() -> list[Source]:
    return [
        Source(**one | {"parts": {name: Part(**part) for name, part in one["parts"].items()}})
        for one in yaml.safe_load(PINS.read_bytes())
    ]


def install(mirror: str | None = None) -> Path:
    """Make the corpus, unless it is intact. `mirror` holds OWNER/REPOSITORY/COMMIT/PATH."""
    folder, pinned = open_corpus_folder(), sources()
    mirror = mirror or GITHUB
    if not (_is_url(mirror) or Path(mirror).is_dir()):
        raise RadiError(f"{mirror} is neither a folder nor an http(s) address; check --from")
    parts = {name: part for source in pinned for name, part in source.parts.items()}
    if _is_intact(folder, parts):
        return folder
    with exclusive(folder.with_suffix(".lock"), "setting up the corpus"):
        if not _is_intact(folder, parts):
            # They outlive a failure, so that the next attempt fetches only the rest.
            downloads = folder.with_suffix(".downloads")
            files = [_fetch(source, mirror, downloads) for source in pinned]
            notice("Every download has its checksum. Making the corpus")
            with atomic_folder(folder) as partial:
                _convert(pinned, files, partial)
                if not _is_intact(partial, parts):
                    raise RadiError(
                        "the right files gave another corpus than the pinned one; "
                        f"report this, and copy {folder} from another machine"
                    )
            shutil.rmtree(downloads, ignore_errors=True)
    return folder


def _is_url(mirror: str) -> bool:
    return mirror.startswith(("http://", "https://"))


def _is_intact(folder: Path, parts: dict[str, Part]) -> bool:
    try:
        return all(
            _text_checksum(folder / f"{name}.txt.gz") == part.sha256 for name, part in parts.items()
        )
    except (OSError, EOFError, zlib.error):
        return False


def _text_checksum(file: Path) -> str:
    return hashlib.sha256(gzip.decompress(file.read_bytes())).hexdigest()


def _fetch(source: Source, mirror: str, downloads: Path) -> list[Path]:
    files = []
    for path, sha256 in track(source.files.items(), f"Fetching {source.name}, files"):
        name = f"{source.repository}/{source.commit}/{path}"
        if _is_url(mirror):
            url = f"{mirror.rstrip('/')}/{quote(name)}"
            files.append(download(url, downloads / name, sha256, _REMEDY))
        else:
            files.append(check_copy(Path(mirror), name, sha256, f"from {GITHUB}/{quote(name)}"))
    return files


def _convert(pinned: Sequence[Source], files: Sequence[Sequence[Path]], folder: Path) -> None:
    seen: set[str] = set()
    for source, own in zip(pinned, files, strict=True):
        for name in source.parts:
            text = "".join(_new_lines(_READERS[name](own), seen))
            # Without a name or a time in the header, the corpus's fingerprint is reproducible.
            with (
                (folder / f"{name}.txt.gz").open("wb") as file,
                gzip.GzipFile("", "wb", fileobj=file, mtime=0) as packed,
            ):
                packed.write(text.encode())
    _synsets.cache_clear()


def _new_lines(sentences: Iterable[str], seen: set[str]) -> Iterator[str]:
    for sentence in sentences:
        words = normalised_words(sentence)
        key = " ".join(words)
        if len(words) >= _FEWEST_WORDS and key not in seen:
            seen.add(key)
            yield " ".join(sentence.split()) + "\n"


def _flickr30k(files: Sequence[Path]) -> Iterator[str]:
    for file in files:
        with gzip.open(file, "rt", encoding="utf-8") as lines:
            yield from lines


def _comve(files: Sequence[Path]) -> Iterator[str]:
    for file in files:
        with file.open(encoding="utf-8", newline="") as lines:
            yield from (row["Correct Statement"] for row in csv.DictReader(lines))


def _ecare(files: Sequence[Path]) -> Iterator[str]:
    rows = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
    return (row[field] for field in ("cause", "effect", "conceptual_explanation") for row in rows)


@lru_cache(maxsize=1)
def _synsets(*files: Path) -> list[dict]:
    # A base loader keeps words such as "no" and "1" as text.
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    return [
        synset
        for file in track(files, "Reading the wordnet, files")
        for synset in yaml.load(file.read_bytes(), loader).values()
    ]


def _wordnet_examples(files: Sequence[Path]) -> Iterator[str]:
    examples = (example for synset in _synsets(*files) for example in synset.get("example", ()))
    return (example if isinstance(example, str) else example["text"] for example in examples)


def _wordnet_glosses(files: Sequence[Path]) -> Iterator[str]:
    return (f"{synset['members'][0]}: {synset['definition'][0]}" for synset in _synsets(*files))


_READERS: dict[str, Callable[[Sequence[Path]], Iterator[str]]] = {
    "flickr30k": _flickr30k,
    "comve": _comve,
    "ecare": _ecare,
    "wordnet_examples": _wordnet_examples,
    "wordnet_glosses": _wordnet_glosses,
}
