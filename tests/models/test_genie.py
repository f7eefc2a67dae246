import pytest
import torch

from radi.config.model import GenieConfig, ModelConfig
from radi.config.schema import SampleConfig
from radi.data.records import Example, Passage
from radi.errors import RadiError
from radi.models.genie.model import GenieModel

SENTENCES = {
    "dog frisbee catch": "the dog catches a frisbee .",
    "cat sleep sofa": "a cat sleeps on the sofa .",
    "man ride bike home": "a man rides his bike home .",
    "girl read": "the girl reads .",
    "chef cook pasta": "a chef cooks pasta for two .",
    "bird sing tree": "birds sing in a tree .",
    "boy kick ball": "one boy kicks the red ball .",
}
EXAMPLES = [
    Example(tuple(concepts.split()), (sentence,), passages=(Passage("0", "it is day"),) * (n % 3))
    for n, (concepts, sentence) in enumerate(SENTENCES.items())
]
SIZES = {"width": 32, "heads": 2, "encoder_feed_forward": 64, "embedding_width": 16}
WHOLE = [slice(None)]
each_prediction = pytest.mark.parametrize("prediction", ["x0", "noise"])


def observe(model, feedback):
    model.loss_observer.observe(feedback[:, 0].long(), feedback[:, 1])


def small_model(dropout=0.0, **keys):
    torch.manual_seed(0)
    genie = GenieConfig(**{**SIZES, "encoder_layers": 1, "decoder_layers": 1, **keys})
    config = ModelConfig("genie", source_length=24, target_length=10, dropout=dropout, genie=genie)
    return GenieModel.create(config, EXAMPLES)


def whole_batch(model, seed=0, examples=EXAMPLES):
    return model.collator().training_batches(examples, seed, WHOLE)[0]


def moved(batch, device):
    return {key: v.to(device) if torch.is_tensor(v) else v for key, v in batch.items()}


@torch.no_grad()
def sampled(model, indices, steps=10, sampler="ancestral", temperature=1.0):
    """The last estimate and the sentences, for two candidates of each example."""
    examples = [EXAMPLES[index] for index in indices]
    batch = model.on_device(model.collator().sampling_batch(examples, 2))
    settings = SampleConfig(steps, 2, sampler=sampler, temperature=temperature)
    reverse = model.reverse(model, batch, settings)
    written = reverse.run(examples, list(indices), False, None)
    return reverse.x0, [" ".join(one.words) for own in written for one in own]


def learn(model, steps=200, device="cpu"):
    optimiser = torch.optim.Adam(model.to(device).parameters())
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 0.01 * min((step + 1) / 10, 1, 2 - 2 * step / steps)
        optimiser.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=device != "cpu"):
            loss = model(moved(whole_batch(model, step, EXAMPLES * 2), device))
        loss.total.backward()
        optimiser.step()
        observe(model, loss.feedback)
    return model.eval()


def assert_knows_by_heart(model, *samplings):
    for steps, sampler in samplings:
        _, sentences = sampled(model, range(len(EXAMPLES)), steps, sampler)
        assert sentences[::2] == sentences[1::2] == list(SENTENCES.values()), (steps, sampler)


@each_prediction
def test_a_small_set_is_learned_by_heart_and_sampled_back(prediction):
    model = learn(small_model(prediction=prediction, timestep_sampler="uniform"))
    assert_knows_by_heart(model, (1, "ddim"), (20, "ddim"), (20, "ancestral"), (200, "ancestral"))


@pytest.mark.gpu
@each_prediction
def test_a_small_set_is_learned_on_a_gpu_in_half_precision(prediction):
    model = learn(small_model(prediction=prediction), 400, "cuda")
    assert_knows_by_heart(model, (20, "ddim"), (20, "ancestral"))


@each_prediction
@pytest.mark.parametrize("step", [0, 700, 1999])
def test_cached_sampling_equals_denoise(prediction, step):
    model = small_model(prediction=prediction, clamp=False, decoder_layers=2).eval()
    batch, level = model.collator().sampling_batch(EXAMPLES, 3), model.schedule.level(step)
    x_t, rows = torch.randn(21, 10, 16), [example for example in EXAMPLES for _ in range(3)]
    ids, mask = (batch[key].repeat_interleave(3, dim=0) for key in ("source_ids", "source_mask"))
    expected = model.denoise(x_t, torch.full((21,), step), ids, mask)
    cached = model.reverse(model, batch, SampleConfig(candidates=3)).estimate(x_t, level)
    torch.testing.assert_close(cached, expected)
    torch.testing.assert_close(model.denoise(x_t, step, rows), expected)


@pytest.mark.parametrize("step", [0, 700, 1999])
def test_the_noise_loss_is_the_error_of_the_noise_that_x0_implies(step):
    model = small_model(prediction="noise").double()
    batch, t, level = whole_batch(model), torch.full((7,), step), model.schedule.level(step)
    noise = batch["diffusion_noise"].double()
    x0 = model.words(batch["target_ids"]) + model.schedule.level(0).sigma * batch["embedding_noise"]
    x_t = level.alpha * x0 + level.sigma * noise
    estimate = model.denoise(x_t, t, batch["source_ids"], batch["source_mask"])
    error = ((x_t - level.alpha * estimate) / level.sigma - noise).square().mean(dim=(1, 2))
    torch.testing.assert_close(model.loss_terms(batch, t)["mse"], error, atol=0, rtol=1e-6)


def test_a_sample_does_not_depend_on_its_batch():
    model = small_model(clamp=False).eval()
    alone = torch.cat([sampled(model, [index])[0] for index in range(7)])
    torch.testing.assert_close(sampled(model, range(7))[0], alone)
    assert not torch.allclose(alone[0], alone[1], atol=1e-3)


def test_at_temperature_zero_all_candidates_agree():
    x0, _ = sampled(small_model(clamp=False).eval(), [0], temperature=0)
    torch.testing.assert_close(x0[0], x0[1])


@each_prediction
def test_parts_add_up_to_the_global_batch(prediction):
    model = small_model(prediction=prediction, diffusion_steps=4)
    observe(model, torch.tensor([[0, 1], [1, 2], [2, 3], [3, 4.0]]).repeat(10, 1))
    parts = model.collator().training_batches(EXAMPLES, 0, [slice(0, 1), slice(1, 4), slice(4, 7)])
    whole, losses = model(whole_batch(model)), [model(part) for part in parts]
    total = sum(loss.total for loss in losses)
    torch.testing.assert_close(total, whole.total)
    torch.testing.assert_close(sum(sum(loss.terms.values()) for loss in losses), whole.total)
    torch.testing.assert_close(torch.cat([loss.feedback for loss in losses]), whole.feedback)
    # This also fails if any parameter has no gradient, which DDP would not accept.
    gradients = [torch.autograd.grad(x, list(model.parameters())) for x in (total, whole.total)]
    torch.testing.assert_close(*gradients)


def test_only_observe_changes_the_timesteps_and_their_state_is_restored():
    model, restored = small_model(diffusion_steps=2), small_model(diffusion_steps=2)
    batch = whole_batch(model)
    assert set(model(batch).feedback[:, 0].tolist()) == {0, 1}
    assert not model.loss_observer.state()["timestep_counts"].any()
    observe(model, torch.tensor([[0, 0], [1, 5.0]]).repeat(10, 1))
    restored.loss_observer.load_state(model.loss_observer.state())
    loss = restored(batch)
    assert loss.feedback[:, 0].tolist() == [1] * 7
    torch.testing.assert_close(loss.total, loss.feedback[:, 1].mean() / (2 * 0.9995))


def test_target_padding_counts_in_the_loss():
    model = small_model()
    batch, t = whole_batch(model), torch.full((7,), 500)
    before = model.loss_terms(batch, t)
    assert batch["target_ids"][:, -1].tolist() == [model.tokenizer.token_to_id("[PAD]")] * 7
    batch["embedding_noise"][:, -1] += 20
    after = model.loss_terms(batch, t)
    assert all((after[name] != before[name]).all() for name in ("mse", "rounding", "prior"))


@each_prediction
@pytest.mark.parametrize("precision", [torch.bfloat16, torch.float16])
def test_autocast_keeps_loss_and_latents_in_float32(prediction, precision):
    model = small_model(prediction=prediction, clamp=False)
    batch = whole_batch(model)
    with torch.autocast("cpu", precision):
        loss, (x0, _) = model(batch), sampled(model, [0, 1])
    exact = model(batch)
    torch.testing.assert_close(loss.terms["rounding"], exact.terms["rounding"])
    torch.testing.assert_close(loss.total, exact.total, atol=0.01, rtol=0)
    torch.testing.assert_close(x0, sampled(model, [0, 1])[0], atol=0.05, rtol=0)


def test_dropout_acts_in_training_only():
    model = small_model(dropout=0.3)
    batch = whole_batch(model)
    assert model(batch).total != model(batch).total
    assert model.eval()(batch).total == model(batch).total


def test_impossible_settings_are_refused_by_name():
    with pytest.raises(RadiError, match=r"model\.genie\.heads=5"):
        small_model(heads=5)
    with pytest.raises(RadiError, match=r"sample\.steps=2001"):
        small_model().check_sampling(SampleConfig(2001))
