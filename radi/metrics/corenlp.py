"""Putting CoreNLP 3.6.0, which SPICE parses with, into the user's cache."""

from __future__ import annotations

import hashlib
import shutil
import subprocess
import tempfile
import zipfile
import zlib
from contextlib import ExitStack
from pathlib import Path

from radi.console import notice, warn
from radi.errors import RadiError, first_line
from radi.runs.atomic import atomic_file, write_error
from radi.runs.cache import cache_folder, download

_CODE, _MODELS = "stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar"
_ARTIFACTS = {
    _CODE: "edu.stanford.nlp:stanford-corenlp:3.6.0",
    _MODELS: "edu.stanford.nlp:stanford-corenlp:3.6.0:jar:models",
}
SHA256 = {
    _CODE: "d341d5863276f55782c5ef73212222d6b3b48e02ae1951ab6de7618d28b12742",
    _MODELS: "d285157bd7887ee3018094b5dbae092e49088b023361ccdb550ee1daf9b2c9bd",
}
STANFORD_ZIP = "https://nlp.stanford.edu/software/stanford-corenlp-full-2015-12-09.zip"
_MAVEN_TIMEOUT_SECONDS = 3600
_MEGABYTE = 1 << 20


def corenlp_folder() -> Path:
    return cache_folder("corenlp-3.6.0").absolute()


def installed_jars() -> list[Path]:
    jars = [corenlp_folder() / name for name in SHA256]
    if not all(jar.is_file() for jar in jars):
        raise RadiError("needs CoreNLP 3.6.0 (385 MB); run 'radi setup spice'")
    return jars


def install(source: Path | None = None) -> Path:
    """Install what is absent or damaged, from the folder `source` or by downloading it."""
    folder = corenlp_folder()
    if source and not source.is_dir():
        raise RadiError(f"{source} is not a folder; name one that holds {_CODE} and {_MODELS}")
    wanted = [name for name in SHA256 if not _is_intact(folder / name)]
    if not wanted:
        return folder
    with ExitStack() as stack:
        if not source:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                source = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=folder)))
            except OSError as error:
                raise write_error(folder, error) from error
            if not _fetch_with_maven(wanted, source):
                _fetch_from_stanford(wanted, source)
        for jar in [_checked(source, name) for name in wanted]:
            with jar.open("rb") as original, atomic_file(folder / jar.name) as copy:
                shutil.copyfileobj(original, copy, _MEGABYTE)
    return folder


def _is_intact(jar: Path) -> bool:
    if not jar.is_file():
        return False
    digest = hashlib.sha256()
    with jar.open("rb") as file:
        while chunk := file.read(_MEGABYTE):
            digest.update(chunk)
    return digest.hexdigest() == SHA256[jar.name]


def _checked(source: Path, name: str) -> Path:
    jar = source / name
    if not jar.is_file():
        raise RadiError(f"{source} lacks {name}; get it as {_ARTIFACTS[name]} with Maven")
    if not _is_intact(jar):
        raise RadiError(
            f"{jar} does not have the expected SHA-256 checksum; "
            f"get it again as {_ARTIFACTS[name]} with Maven"
        )
    return jar


def _fetch_with_maven(names: list[str], target: Path) -> bool:
    maven = shutil.which("mvn")
    if not maven:
        return False
    for name in names:
        notice(f"Fetching {name} with Maven")
        options = [f"-Dartifact={_ARTIFACTS[name]}", f"-DoutputDirectory={target}"]
        try:
            subprocess.run(
                [maven, "--batch-mode", "--quiet", "dependency:copy", *options],
                cwd=target,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_MAVEN_TIMEOUT_SECONDS,
                check=True,
            )
        except (subprocess.SubprocessError, OSError) as error:
            output = (getattr(error, "stdout", None) or b"").decode(errors="replace").strip()
            warn(f"Maven failed: {output.splitlines()[0][:300] if output else first_line(error)}")
            return False
    return True


def _fetch_from_stanford(names: list[str], target: Path) -> None:
    archive = target / "corenlp.zip"
    remedy = f"get {_CODE} and {_MODELS} on another machine, then run 'radi setup spice --from DIR'"
    download(STANFORD_ZIP, archive, None, remedy, bar=True)  # The jars in it have the checksums.
    try:
        with zipfile.ZipFile(archive) as files:
            for member in files.namelist():
                if (name := member.rpartition("/")[2]) in names:
                    with files.open(member) as packed, (target / name).open("wb") as file:
                        shutil.copyfileobj(packed, file, _MEGABYTE)
    except (OSError, zipfile.BadZipFile, zlib.error) as error:
        raise RadiError(f"cannot unpack {STANFORD_ZIP} ({first_line(error)}); {remedy}") from error
