"""Each family's loss and sampler on a simulated `cuda:0`, against the same on the CPU."""

import threading

import pytest
import torch
from gpu_support import GPU, AttentionCalls, moved, simulated_gpu
from runs_support import SMALL_POINTER

from radi.config.recipes import load_config
from radi.data.records import Example, Passage
from radi.diffusion.samplers import RowNoise
from radi.experiments.gpu_check.backbones import SMALL_BERT, save_bert, save_t5
from radi.models.training_setup import setup_of

PASSAGES = (Passage("", "A dog runs in the park."), Passage("", "A man throws a ball."))
EXAMPLES = [
    Example(("dog", "ball"), ("A dog catches a ball.",), passages=PASSAGES),
    Example(("man", "park", "walk"), ("A man walks in the park.",), passages=PASSAGES[1:]),
]
SHORT = ["model.target_length=10", "sample.steps=4", "sample.candidates=2", "sample.temperature=1"]
T5 = ["model.genie.pretrained={t5}", "sample.steps=6"]
RECIPES = {
    "genie": ["tiny", *SHORT, "model.genie.timestep_sampler=loss-aware"],
    "genie, passages apart": ["tiny", *SHORT, "model.passages_apart=true", "sample.length=5"],
    "genie from T5": ["tiny", *SHORT, *T5],
    "genie from BERT": ["tiny", *SHORT, "model.genie.pretrained={bert}", "model.genie.lora_rank=2"],
    "pointer": ["tiny", *SMALL_POINTER, *SHORT],
    "seq2seq": [
        "tiny",
        *SHORT,
        "model.family=seq2seq",
        "model.pretrained={t5}",
        "sample.temperature=0",
    ],
    "ranker": ["ranker", "model.pretrained={bert}"],
    "masked": ["spread-cpu", "model.pretrained={bert}", "masked.temperature=0.5"],
    "dpr": ["dpr", "retrieval.encoder={bert}", "retrieval.pooling=mean"],
}
GENIES = [name for name in RECIPES if name.startswith("genie")]


@pytest.fixture(scope="module")
def backbones(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbones")
    bert = save_bert(folder / "bert", num_hidden_layers=1, **SMALL_BERT)
    return {"bert": bert, "t5": save_t5(folder / "t5")}


@pytest.fixture
def build(backbones):
    def model_and_batch(family, *overrides):
        recipe, *keys = (key.format(**backbones) for key in RECIPES[family])
        config = load_config(recipe, [*keys, *overrides])
        model = setup_of(config).initial_model(config, EXAMPLES).eval()
        collator = model.training_collator(config, EXAMPLES)
        return config, model, collator.training_batches(EXAMPLES, 0, [slice(None)])[0]

    return model_and_batch


def on_gpu(batch):
    return {name: v.to(GPU) if torch.is_tensor(v) else v for name, v in batch.items()}


def texts(model, config):
    outputs = model.generator(config).generate(EXAMPLES, traced=True)
    return [(output.prediction, output.candidates) for output in outputs]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("family", RECIPES)
def test_the_loss_is_the_cpus(build, family, dtype):
    _, model, batch = build(family)
    expected, halved = model(batch).total.item(), dtype != torch.float32
    with simulated_gpu() as gpu, torch.autocast("cuda", dtype, enabled=halved):
        loss = moved(model)(on_gpu(batch)).total
        assert (loss.device, dtype in gpu.dtypes) == (GPU, True)
        assert loss.item() == pytest.approx(expected, rel=0.03 if halved else 1e-5)


@pytest.mark.parametrize("family", RECIPES)
def test_the_texts_are_the_cpus(build, family):
    config, model, _ = build(family)
    expected = texts(model, config)
    with simulated_gpu() as gpu:
        assert texts(moved(model), config) == expected
        assert torch.bfloat16 not in gpu.dtypes
        config.sample.precision = "bf16"
        with torch.autocast("cuda", torch.bfloat16):
            assert len(texts(model, config)) == len(EXAMPLES)
        assert torch.bfloat16 in gpu.dtypes


@pytest.mark.parametrize("forgotten", ["counts", "embeddings"])
def test_a_buffer_left_on_the_cpu_is_found(build, forgotten):
    _, model, batch = build("genie from T5")
    left = getattr(model, forgotten)
    with simulated_gpu(), pytest.raises(RuntimeError, match="device"):
        setattr(moved(model), forgotten, left)
        model(on_gpu(batch))


@pytest.mark.parametrize("family", [*GENIES, "pointer"])
def test_the_host_never_waits_for_a_loss(build, family):
    _, model, batch = build(family)
    with simulated_gpu() as gpu:
        model, batch = moved(model), on_gpu(batch)
        model(batch)  # Tables are copied once.
        gpu.waits.clear()
        loss = model(batch)
        if loss.feedback is not None:
            model.loss_observer.observe(loss.feedback[:, 0].long(), loss.feedback[:, 1])
        assert gpu.waits == []
        float(loss.total)
        assert len(gpu.waits) == 1


@pytest.mark.parametrize("family", GENIES)
def test_the_host_never_waits_within_a_sampling_step_of_genie(build, family):
    config, model, _ = build(family)
    waits = []
    with simulated_gpu() as gpu:
        moved(model).generator(config).generate(EXAMPLES)
        for config.sample.steps in (3, 6):
            gpu.waits.clear()
            model.generator(config).generate(EXAMPLES)
            waits.append(list(gpu.waits))
    assert waits[0] == waits[1] != []  # Those for the batch and for the words.


@pytest.mark.parametrize("family", RECIPES)
def test_attention_can_take_a_fused_kernel(build, family):
    config, model, batch = build(family)
    with simulated_gpu():
        model, batch = moved(model), on_gpu(batch)
        for work in (lambda: model.train()(batch), lambda: texts(model.eval(), config)):
            with AttentionCalls() as calls:
                work()
            assert set(map(tuple, calls.obstacles)) == {()}


def test_a_steps_noise_is_drawn_beside_the_thread_that_drives_the_gpu(build, monkeypatch):
    config, model, _ = build("genie from T5", "sample.sampler=ancestral")
    threads, draw = [], RowNoise.draw

    def noted(self, *shape):
        threads.append(threading.current_thread())
        return draw(self, *shape)

    monkeypatch.setattr(RowNoise, "draw", noted)
    with simulated_gpu():
        texts(moved(model), config)
    assert len(threads) == config.sample.steps
    assert threading.current_thread() not in threads[1:]  # The first draw is the starting point.
