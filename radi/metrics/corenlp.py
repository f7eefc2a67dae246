"""Putting CoreNLP 3.6.0, which SPICE parses with, into the user's cache."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
import zipfile
import zlib
from pathlib import Path

from radi.console import notice, warn
from radi.errors import RadiError, first_line
from radi.runs.atomic import atomic_file, write_error
from radi.runs.cache import cache_folder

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


def corenlp_folder() -> Path:
    return cache_folder("corenlp-3.6.0").absolute()


def installed_jars() -> list[Path]:
    jars = [corenlp_folder() / name for name in SHA256]
    if not all(jar.is_file() for jar in jars):
        raise RadiError("needs CoreNLP 3.6.0 (385 MB); run 'radi setup spice'")
    return jars


def install(source: Path | None = None) -> Path:
    """Install what is absent or damaged, from the folder `source` or by downloading it."""
    from radi.runs.transfer import has_checksum

    folder = corenlp_folder()
    if source and not source.is_dir():
        raise RadiError(f"{source} is not a folder; name one that holds {_CODE} and {_MODELS}")
    wanted = [name for name, sha256 in SHA256.items() if not has_checksum(folder / name, sha256)]
    if source:
        _copy_jars(wanted, source)
    elif wanted:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            scratch = tempfile.TemporaryDirectory(dir=folder)
        except OSError as error:
            raise write_error(folder, error) from error
        with scratch:
            source = Path(scratch.name)
            if not _fetch_with_maven(wanted, source):
                _fetch_from_stanford(wanted, source)
            _copy_jars(wanted, source)
    return folder


def _copy_jars(names: list[str], source: Path) -> None:
    from radi.runs.transfer import check_copy

    jars = [check_copy(source, n, SHA256[n], f"as {_ARTIFACTS[n]} with Maven") for n in names]
    for jar in jars:
        with jar.open("rb") as original, atomic_file(corenlp_folder() / jar.name) as copy:
            shutil.copyfileobj(original, copy)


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
    from radi.runs.transfer import download

    remedy = f"get {_CODE} and {_MODELS} on another machine, then run 'radi setup spice --from DIR'"
    # Only the jars in it have checksums.
    archive = download(STANFORD_ZIP, target / "corenlp.zip", None, remedy, bar=True)
    try:
        with zipfile.ZipFile(archive) as files:
            for member in files.infolist():
                member.filename = Path(member.filename).name
                if member.filename in names:
                    files.extract(member, target)
    except (OSError, zipfile.BadZipFile, zlib.error) as error:
        raise RadiError(f"cannot unpack {STANFORD_ZIP} ({first_line(error)}); {remedy}") from error
