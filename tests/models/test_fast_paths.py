"""Each exact fast path against the plain one, and each optional one against its absence."""

import importlib.util
import pickle
from dataclasses import replace

import pytest
import torch
from support import ROOT

import radi
from radi.config.recipes import load_config
from radi.config.schema import Config, SampleConfig
from radi.data.records import Example, Passage
from radi.diffusion.samplers import sample
from radi.models.continuous.tokenizer import TokenCache
from radi.registry import MODELS
from radi.runs.cache import cache_folder

STORED = ROOT / "tests/stored/format-1"
INPUTS = ["cat sleep sofa", "dog frisbee catch"]
PASSAGES = ["A cat sleeps.", "The dog catches a frisbee in the park.", "Boys run.", "It is a sofa."]
EXAMPLES = [
    Example(("cat", "sofa", "dog")[: 1 + n % 3], (text,), passages=passages)
    for n, text in enumerate(PASSAGES)
    for passages in [tuple(Passage("0", text) for text in PASSAGES[:n])]
]
WHOLE = [slice(None)]
each_family = pytest.mark.parametrize("family", ["genie", "pointer"])


@pytest.fixture(scope="module")
def reference():
    spec = importlib.util.spec_from_file_location("reference", ROOT / "benchmarks/reference.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def new_model(*overrides):
    small = ["model.pointer.width=32", "model.pointer.encoder_layers=2"]
    config = load_config("tiny", [*small, *overrides]).model
    torch.manual_seed(0)
    return MODELS[config.family].create(config, EXAMPLES)


def batch_of(collator, examples=EXAMPLES):
    return collator.training_batches(examples, 0, WHOLE)[0]


@pytest.mark.parametrize("steps", [2, 30])
def test_sampling_writes_the_references_tokens(reference, steps):
    model = radi.load(STORED / "genie", device="cpu").model
    batch, settings = model.collator().sampling_batch(EXAMPLES, 3), SampleConfig(steps, 3)
    with torch.no_grad():
        ours = [c.words for own in model.sample(EXAMPLES, batch, settings, range(4)) for c in own]
    assert ours == reference.write(
        model, EXAMPLES, model.schedule.levels(steps), range(4), candidates=3
    )
    assert len(set(map(tuple, ours))) > 1


def test_training_has_the_references_loss_and_gradients(reference):
    model = new_model()
    ours = model(batch_of(model.training_collator(Config(), EXAMPLES))).total
    losses = ours, reference.Trainer(model).loss(EXAMPLES, 0)
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(x, list(model.parameters())) for x in losses))


def test_the_token_cache_is_made_once_and_again_when_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("RADI_CACHE", str(tmp_path))
    tokenizer, texts = new_model().tokenizer, [*PASSAGES, "", "naïve 猫"]
    TokenCache(tokenizer, texts)
    (file,) = cache_folder("tokens").iterdir()
    inode, whole = file.stat().st_ino, file.read_bytes()
    TokenCache(tokenizer, texts[::-1])
    assert file.stat().st_ino == inode
    for content in (b"", whole[:-9]):
        file.write_bytes(content)
        cache = pickle.loads(pickle.dumps(TokenCache(tokenizer, texts)))
        assert list(map(cache.get, texts)) == [tokenizer.encode(text).ids for text in texts]
    assert cache.get("another text") is TokenCache(tokenizer, []).get("any") is None


@pytest.mark.parametrize("prediction", ["x0", "noise"])
def test_draws_that_share_an_encoding_equal_repeated_examples(prediction):
    kind = f"model.genie.prediction={prediction}"
    shared, single = new_model(kind, "model.genie.noise_draws=3"), new_model(kind)
    batch = batch_of(shared.collator())
    by_example = ("source_ids", "source_mask", "target_ids", "embedding_noise")
    repeated = batch | {name: batch[name].repeat_interleave(3, dim=0) for name in by_example}
    torch.testing.assert_close(tuple(shared(batch)), tuple(single(repeated)))
    assert len(set(batch["uniform"].tolist())) == 12


def memory(model, examples):
    """The encoder's states at the first example's positions."""
    batch = model.collator().sampling_batch(examples, 1)
    if model.name == "pointer":
        source = model.encoder(batch, model.vectors(batch))
        return source.states[0, source.visible[0]]
    state = model.reverse(model, batch, SampleConfig())
    return state.keys_values[0][0][0].transpose(0, 1).flatten(1)[state.visible[0]]


@pytest.mark.parametrize("copies", [1, 12])
def test_passages_apart_equal_each_encoded_alone(copies):
    plain, apart = new_model(), new_model("model.passages_apart=true")
    example = replace(EXAMPLES[3], passages=EXAMPLES[3].passages * copies)
    alone = torch.cat([memory(plain, [replace(example, passages=(p,))]) for p in example.passages])
    together = memory(apart, [example, *EXAMPLES])
    torch.testing.assert_close(together.sort(dim=0).values, alone.sort(dim=0).values)


def test_a_pointer_passage_apart_sees_the_concepts_and_no_other_passage():
    plain = new_model("model.family=pointer")
    apart = new_model("model.family=pointer", "model.passages_apart=true")
    for example in EXAMPLES[:2]:
        torch.testing.assert_close(memory(apart, [example, *EXAMPLES]), memory(plain, [example]))
    alone, first = memory(plain, [EXAMPLES[1]]), EXAMPLES[1].passages
    longer = replace(EXAMPLES[1], passages=(*first, *[Passage("1", "Boys run far")] * 60))
    torch.testing.assert_close(memory(apart, [longer])[2 : len(alone)], alone[2:])
    assert not torch.allclose(memory(plain, [longer])[2 : len(alone)], alone[2:], atol=1e-3)


@each_family
def test_a_run_reads_more_passages_apart_than_its_source_length_holds(tmp_path, radi_cli, family):
    settings = ["model.passages_apart=true", "model.source_length=16", "retrieval.top_k=8"]
    quick = ["train.steps=2", "eval.every=0", "eval.limit=3", "train.group_by_length=true"]
    run = [f"run.dir={tmp_path}", f"model.family={family}", "model.pointer.width=32"]
    assert radi_cli("train", "tiny", *run, *settings, *quick).status == 0
    generator = radi.load(tmp_path)
    (output,) = generator.generator.generate(
        [replace(EXAMPLES[3], passages=EXAMPLES[3].passages * 70)]
    )
    assert output.passages_read == 210


@each_family
@pytest.mark.parametrize(
    "settings",
    [{"precision": "int8"}, {"precision": "bf16"}, {"sampler": "dpm-solver++"}],
    ids=lambda settings: next(iter(settings.values())),
)
def test_an_approximate_path_writes_what_the_model_has_learned(family, settings, monkeypatch):
    monkeypatch.setattr("radi.models.acceleration.has_bf16", lambda _: True)
    fast = radi.load(STORED / family, {"sample": settings}, device="cpu")
    layer, seen = fast.model.blocks()[-1].cross_norm, []
    layer.register_forward_hook(lambda *_: seen.append(torch.is_autocast_enabled("cpu")))
    assert fast.generate(INPUTS) == radi.load(STORED / family).generate(INPUTS)
    assert set(seen) == {settings.get("precision") == "bf16"}
    plain_layers = [m for m in fast.model.blocks()[0].modules() if type(m) is torch.nn.Linear]
    assert bool(plain_layers) == (settings.get("precision") != "int8")


@pytest.mark.parametrize(
    ("processor", "halved"),
    [
        ("AuthenticAMD avx512_bf16", True),
        ("GenuineIntel avx512_bf16 amx_bf16", True),
        ("GenuineIntel avx512_bf16", False),
        ("AuthenticAMD avx2", False),
    ],
)
def test_auto_takes_bf16_only_where_it_is_the_faster(processor, halved, monkeypatch):
    monkeypatch.setattr("radi.models.acceleration._processor", lambda: set(processor.split()))
    loaded = radi.load(STORED / "pointer", {"sample": {"precision": "auto"}}, device="cpu")
    layer, seen = loaded.model.blocks()[-1].cross_norm, []
    layer.register_forward_hook(lambda *_: seen.append(torch.is_autocast_enabled("cpu")))
    loaded.generate(INPUTS)
    assert set(seen) == {halved}


def test_an_unavailable_path_gives_way_with_a_notice(monkeypatch, capsys):
    def no_compiler(*_):
        raise RuntimeError("no C++ compiler")

    real = torch.compile
    monkeypatch.setattr("torch.compile", lambda f, **_: real(f, backend=no_compiler))
    monkeypatch.setattr("radi.models.acceleration.has_bf16", lambda _: False)
    fast = radi.load(STORED / "genie", {"sample": {"compile": True, "precision": "bf16"}})
    assert fast.generate(INPUTS) == radi.load(STORED / "genie").generate(INPUTS)
    said = capsys.readouterr().err
    assert (said.count("has no bf16"), said.count("torch.compile failed")) == (1, 1)


@each_family
@pytest.mark.parametrize(
    "device",
    [pytest.param("cpu", marks=pytest.mark.slow), pytest.param("cuda", marks=pytest.mark.gpu)],
)
def test_compiled_sampling_writes_the_same(family, device, capsys):
    solver = {"sample.sampler": "dpm-solver++"}
    fast = radi.load(STORED / family, solver | {"sample.compile": True}, device=device)
    assert fast.generate(INPUTS) == radi.load(STORED / family, solver).generate(INPUTS)
    assert "torch.compile failed" not in capsys.readouterr().err


@pytest.mark.slow
@each_family
def test_compiled_training_has_the_same_losses(tmp_path, radi_cli, family):
    from runs_support import FAMILIES, losses, training

    for flag in ("false", "true"):
        settings = [*FAMILIES[family], f"train.compile={flag}", "eval.every=0"]
        result = radi_cli(*training(tmp_path / flag, *settings))
        assert (result.status, "torch.compile failed" in result.err) == (0, False)
    assert losses(tmp_path / "true") == pytest.approx(losses(tmp_path / "false"), rel=1e-4)


@each_family
@pytest.mark.parametrize("device", [pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_denoising_loop_never_waits_for_the_gpu(family, device, monkeypatch):
    def watched(*arguments, **keywords):
        torch.cuda.set_sync_debug_mode("error")
        try:
            return sample(*arguments, **keywords)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    module = "genie.reverse" if family == "genie" else "pointer.search"
    monkeypatch.setattr(f"radi.models.{module}.sample", watched)
    assert all(radi.load(STORED / family, device=device).generate(INPUTS))
