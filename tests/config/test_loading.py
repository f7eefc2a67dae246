import pytest
from support import ROOT

from radi import RadiError
from radi.config.recipes import load_config, recipe_names, to_yaml
from radi.config.reference import reference


@pytest.mark.parametrize("recipe", recipe_names())
def test_a_shipped_recipe_survives_being_written_and_read(recipe, tmp_path):
    config = load_config(recipe)
    (tmp_path / "again.yaml").write_text(to_yaml(config))
    assert load_config(str(tmp_path / "again.yaml")) == config
    assert config.run.dir == f"runs/{recipe}"


def test_radi4gcr_has_the_papers_settings():
    config = load_config("radi4gcr")
    train = config.train
    assert (train.steps, train.batch_size, train.warmup_steps) == (120_000, 128, 7200)
    assert (train.learning_rate, config.model.genie.diffusion_steps) == (5e-5, 2000)
    assert (config.retrieval.kind, config.retrieval.top_k) == ("bm25", 10)
    assert (config.data.path, config.eval.protocol) == ("allenai/common_gen", "nlg-eval")
    assert {"bleu4", "rouge_l", "meteor", "cider", "spice"} <= set(config.eval.metrics)


@pytest.mark.parametrize(
    ("override", "read", "value"),
    [
        ("train.learning_rate=1e-4", lambda c: c.train.learning_rate, 1e-4),
        ("retrieval.kind=none", lambda c: c.retrieval.kind, "none"),
        ("retrieval.filter=false", lambda c: c.retrieval.filter, False),
        ("retrieval.corpus=my files/a, b.txt", lambda c: c.retrieval.corpus, ["my files/a, b.txt"]),
        ("retrieval.corpus=[a.txt, 'b c']", lambda c: c.retrieval.corpus, ["a.txt", "b c"]),
        ("retrieval.corpus=[]", lambda c: c.retrieval.corpus, []),
        ("eval.metrics=bleu4,cider", lambda c: c.eval.metrics, ["bleu4", "cider"]),
        ("eval.limit=null", lambda c: c.eval.limit, None),
        ("run.dir=007", lambda c: c.run.dir, "007"),
        ("run.dir=runs/k=3: #1", lambda c: c.run.dir, "runs/k=3: #1"),
    ],
)
def test_an_override_is_read_by_its_keys_type(override, read, value):
    assert read(load_config("tiny", [override])) == value


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("retrieval.topk=3", "did you mean retrieval.top_k?"),
        ("top_k=3", "did you mean retrieval.top_k or masked.top_k?"),
        ("train.steps=many", "train.steps cannot be 'many'; it takes a whole number"),
        ("train.steps=0", "at least 1"),
        ("train.steps=", "it takes a whole number"),
        ("train.learning_rate=nan", "a finite number"),
        ("eval.metrics=[bleu4,blue]", "cannot be 'blue'; it takes one of bleu1"),
        ("train.steps", "write key=value"),
    ],
)
def test_a_bad_override_is_refused_with_the_remedy(override, message):
    with pytest.raises(RadiError) as refusal:
        load_config("tiny", [override])
    assert message in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_extends_another_however_it_was_saved(tmp_path, encoding):
    text = "extends: tiny\r\ntrain:\r\n  learning_rate: 1e-4\r\neval:\r\nrun.dir: café\r\n"
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    expected = load_config("tiny", ["train.learning_rate=0.0001", "run.dir=café"])
    assert load_config(str(tmp_path / "mine.yaml")) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train:\n  stepz: 3\n", "unknown key 'train.stepz'; did you mean train.steps?"),
        ("seed: 1\ntrain: [\n", "line 3"),
        ("- a list\n", "is not a recipe"),
        ("", "is not a recipe"),
        ("train:\n  steps: 3\nseed: 1\ntrain:\n  clip: 1\n", "line 4: found duplicate key train"),
        ("extends: mine.yaml\n", "extends itself"),
        ("seed: !!python/object/apply:os.getpid []\n", "line 1"),
    ],
)
def test_a_bad_recipe_is_refused_by_file_and_place(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(RadiError, match=r"mine\.yaml") as refusal:
        load_config(str(tmp_path / "mine.yaml"))
    assert message in str(refusal.value)


def test_the_documented_keys_are_the_schemas():
    assert (ROOT / "docs/configuration.md").read_text() == reference(), "run `make docs`"
