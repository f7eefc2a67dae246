"""WordPiece tokenizers: a pre-trained model's, or one built from the data."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from radi.data.hub import model_file
from radi.data.records import Example
from radi.errors import RadiError

PAD, UNK, CLS, SEP, MASK = SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
_MOST_WORDS = 30_000


def pretrained_tokenizer(name: str) -> Tokenizer:
    """The uncased WordPiece tokenizer of a BERT-style folder or hub model."""
    pieces = _pieces(name)
    if absent := [token for token in SPECIAL_TOKENS if token not in pieces]:
        raise RadiError(f"{name}: its vocabulary has no {absent[0]}; name a BERT-style model")
    return _word_piece(pieces)


def tokenizer_from_examples(examples: Iterable[Example]) -> Tokenizer:
    """The commonest words of the examples as tokens, and single characters to spell the rest.

    The library's WordPiece trainer is not used because its result differs from run to run.
    """
    texts: set[str] = set()
    for example in examples:
        texts.update((example.query, *example.references, *(p.text for p in example.passages)))
    empty = _word_piece([UNK])
    counts = Counter(
        word
        for text in texts
        for word, _ in empty.pre_tokenizer.pre_tokenize_str(empty.normalizer.normalize_str(text))
    )
    words = sorted(counts, key=lambda word: (-counts[word], word))[:_MOST_WORDS]
    characters = sorted(set("".join(counts)))
    spelling = [*characters, *(f"##{character}" for character in characters if character.isalnum())]
    return _word_piece(list(dict.fromkeys([*SPECIAL_TOKENS, *words, *spelling])))


def _pieces(name: str) -> list[str]:
    saved = Path(name).expanduser() / "tokenizer.json"
    if not saved.is_file() or saved.with_name("vocab.txt").is_file():
        return model_file(name, "vocab.txt").read_text("utf-8").removesuffix("\n").split("\n")
    # Transformers 5 saves no vocab.txt.
    try:
        places = Tokenizer.from_file(str(saved)).get_vocab()
    except Exception as error:  # The library raises no narrower class.
        raise RadiError(f"{saved}: is not a tokenizer; copy the model again") from error
    return sorted(places, key=places.__getitem__)


def _word_piece(pieces: list[str]) -> Tokenizer:
    # Special tokens stay unregistered, so that "[SEP]" in a user's text is only text.
    tokenizer = Tokenizer(
        models.WordPiece({piece: index for index, piece in enumerate(pieces)}, unk_token=UNK)
    )
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer
