"""WordPiece tokenizers, and the training texts' token ids, which all ranks and loaders map."""

from __future__ import annotations

import hashlib
import string
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from radi.data.hub import model_file
from radi.data.records import Example
from radi.errors import RadiError
from radi.progress import track
from radi.runs.atomic import atomic_file
from radi.runs.cache import cache_folder
from radi.runs.fingerprint import fingerprint
from radi.text.words import GLUING

PAD, UNK, CLS, SEP, MASK = SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
_MOST_WORDS = 30_000
_VERSION = 1


def pretrained_tokenizer(name: str) -> Tokenizer:
    """The uncased WordPiece tokenizer of a BERT-style folder or hub model."""
    pieces = _pieces(name)
    for token in SPECIAL_TOKENS:
        if token not in pieces:
            raise RadiError(f"{name}: its vocabulary has no {token}; name a BERT-style model")
    return _word_piece(pieces)


def tokenizer_from_examples(examples: Iterable[Example], verbatim: bool = False) -> Tokenizer:
    """The commonest words of the examples as tokens, and single characters to spell the rest.

    The library's WordPiece trainer is not used because its result differs from run to run.
    """
    texts, spare = set[str](), ""
    for example in examples:
        if not example.query.replace(" ", "").isalpha():  # Later sources may have other signs.
            spare = string.digits + string.punctuation
        texts.update((example.query, *example.references, *(p.text for p in example.passages)))
    empty = _word_piece([UNK], verbatim)
    counts = Counter(
        word
        for text in texts
        for word, _ in empty.pre_tokenizer.pre_tokenize_str(empty.normalizer.normalize_str(text))
    )
    words = sorted(counts, key=lambda word: (-counts[word], word))[:_MOST_WORDS]
    letters = string.ascii_letters if verbatim else string.ascii_lowercase
    characters = sorted({*"".join(counts), *letters, *spare})
    spelling = [*characters, *(f"##{one}" for one in characters if verbatim or one.isalnum())]
    return _word_piece(list(dict.fromkeys([*SPECIAL_TOKENS, *words, *spelling])), verbatim)


def is_verbatim(tokenizer: Tokenizer) -> bool:
    """Whether its words are those of `split_verbatim`."""
    return isinstance(tokenizer.pre_tokenizer, pre_tokenizers.WhitespaceSplit)


def _pieces(name: str) -> list[str]:
    saved = Path(name).expanduser() / "tokenizer.json"
    if not saved.is_file() or saved.with_name("vocab.txt").is_file():
        return model_file(name, "vocab.txt").read_text("utf-8").removesuffix("\n").split("\n")
    # Transformers 5 saves no vocab.txt.
    try:
        ids = Tokenizer.from_file(str(saved)).get_vocab()
    except Exception as error:  # The library raises no narrower class.
        raise RadiError(f"{saved}: is not a tokenizer; copy the model again") from error
    return sorted(ids, key=ids.__getitem__)


def _word_piece(pieces: list[str], verbatim: bool = False) -> Tokenizer:
    # Special tokens stay unregistered, so that "[SEP]" in a user's text is only text.
    tokenizer = Tokenizer(
        models.WordPiece({piece: index for index, piece in enumerate(pieces)}, unk_token=UNK)
    )
    if verbatim:
        steps = [normalizers.Replace(Regex(place), glue) for place, glue in GLUING.items()]
        tokenizer.normalizer = normalizers.Sequence(steps)
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    else:
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer


def token_ids(tokenizer: Tokenizer, text: str) -> list[int]:
    return tokenizer.encode(text, add_special_tokens=False).ids


class TokenCache:
    def __init__(self, tokenizer: Tokenizer, texts: Collection[str]) -> None:
        by_key = dict(sorted((_key(text), text) for text in texts))
        keys = np.fromiter(by_key, dtype=np.int64)
        name = fingerprint(_VERSION, tokenizer.to_str(), hashlib.sha256(keys.tobytes()).hexdigest())
        path = cache_folder("tokens", f"{name}.arrow").absolute()
        with suppress(OSError, pa.ArrowInvalid):
            self.__setstate__(path)
            return
        rows = (token_ids(tokenizer, text) for text in track(by_key.values(), "Tokenising"))
        ids = pa.array(rows, pa.large_list(pa.int32()), size=len(keys))
        table = pa.record_batch([keys, ids], names=["key", "ids"])
        with atomic_file(path) as file, pa.ipc.new_file(file, table.schema) as writer:
            writer.write_batch(table)
        self.__setstate__(path)

    def get(self, text: str) -> list[int] | None:
        key = _key(text)
        at = self._keys.searchsorted(key)
        if at == len(self._keys) or self._keys[at] != key:
            return None
        return self._ids[self._starts[at] : self._starts[at + 1]].tolist()

    def __getstate__(self) -> Path:
        return self._path

    def __setstate__(self, path: Path) -> None:
        keys, ids = pa.ipc.open_file(pa.memory_map(str(path))).get_batch(0).columns
        self._path: Path = path
        self._keys, self._starts = keys.to_numpy(), ids.offsets.to_numpy()
        self._ids = ids.values.to_numpy()


def _key(text: str) -> int:
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)
