import json

import pytest
from support import unavailable

SENTENCES = [
    "A dog catches a frisbee in the park.",
    "The man throws a ball to his dog.",
    "A woman cuts an onion in the kitchen.",
    "Two children ride bikes down the street.",
    "A cat sleeps on the warm sofa.",
    "The chef cooks rice in a large pan.",
    "A boy kicks a ball across the field.",
    "Dogs run along the beach.",
]


@pytest.fixture(autouse=True)
def fresh_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RADI_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def sentences():
    return list(SENTENCES)


@pytest.fixture
def write_corpus(tmp_path):
    def write(lines, name="corpus.txt"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return path

    return write


@pytest.fixture
def corpus(write_corpus):
    return write_corpus(SENTENCES)


@pytest.fixture
def build(radi_cli, tmp_path):
    def index(corpus, *options, name="index"):
        radi_cli("index", corpus, "--out", tmp_path / name, "--json", *options).json()
        return tmp_path / name

    return index


@pytest.fixture
def hits(radi_cli):
    return lambda *arguments: radi_cli("search", "--json", *arguments).json()["hits"]


@pytest.fixture
def pyserini():
    from radi.errors import RadiError
    from radi.retrieval.lucene import check_pyserini

    try:
        check_pyserini()
    except RadiError as error:
        unavailable(f"needs Pyserini and Java 21: {error}")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """Save a small random model of a Transformers class, with a tokenizer for SENTENCES."""
    import torch
    import transformers

    try:
        import faiss  # noqa: F401
    except ImportError:
        unavailable("needs the dense extra")
    transformers.logging.disable_progress_bar()
    words = sorted(set(" ".join(SENTENCES).lower().replace(".", " .").split()))
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]

    def save(class_name="BertModel", pooling=None, seed=0, **settings):
        folder = tmp_path_factory.mktemp("model")
        network = getattr(transformers, class_name)
        sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
        sizes |= {"intermediate_size": 32, "vocab_size": len(tokens), "initializer_range": 0.2}
        torch.manual_seed(seed)
        network(network.config_class(**sizes, **settings)).save_pretrained(folder)
        vocabulary = {token: number for number, token in enumerate(tokens)}
        transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
        if pooling:
            steps = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": "2_Normalize"}
            modules = [
                {"type": f"sentence_transformers.models.{t}", "path": steps[t]} for t in steps
            ]
            (folder / "modules.json").write_text(json.dumps(modules))
            (folder / "1_Pooling").mkdir()
            (folder / "1_Pooling/config.json").write_text(
                json.dumps({f"pooling_mode_{pooling}": True})
            )
        return folder

    return save


@pytest.fixture(scope="session")
def encoder(tiny_model):
    return tiny_model(pooling="mean_tokens")


@pytest.fixture(params=["bm25", "lucene", "dpr", "hybrid"])
def any_kind(request):
    """The `retrieval` keys of each retriever in turn."""
    kind = request.param
    if kind == "lucene":
        request.getfixturevalue("pyserini")
    dense = kind in ("dpr", "hybrid")
    return {"kind": kind} | ({"encoder": str(request.getfixturevalue("encoder"))} if dense else {})


@pytest.fixture
def kind_options(any_kind):
    return [f"--{name}={value}" for name, value in any_kind.items()]
