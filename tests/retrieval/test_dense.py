import json
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import save_file
from support import hub_model

from radi.config.retrieval import DEFAULT_ENCODER
from radi.retrieval.dense import retriever as vectors
from radi.retrieval.dense.encoder import Encoder
from radi.retrieval.dense.faiss_index import (
    Storage,
    VectorIndex,
    choose_storage,
    import_faiss,
    write_faiss,
)
from radi.runs.devices import tf32

QUERY = "dog ball"


@torch.no_grad()
def outputs(folder, text, class_name="BertModel"):
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
    return getattr(transformers, class_name).from_pretrained(folder)(**inputs)


def scores(found):
    return {hit["text"]: hit["score"] for hit in found}


@pytest.mark.parametrize(
    ("flag", "pool"),
    [
        ("mean_tokens", lambda states: states.mean(0)),
        ("cls_token", lambda states: states[0]),
        ("max_tokens", lambda states: states.amax(0)),
        ("lasttoken", lambda states: states[-1]),
    ],
)
def test_the_pooling_is_the_one_in_the_models_files(
    tiny_model, corpus, build, hits, sentences, flag, pool
):
    model = tiny_model(pooling=flag)
    query, *passages = (pool(outputs(model, t).last_hidden_state[0]) for t in [QUERY, *sentences])
    cosines = torch.cosine_similarity(query, torch.stack(passages)).tolist()
    found = hits(build(corpus, "--kind=dpr", "--encoder", model), QUERY)
    assert scores(found) == pytest.approx(dict(zip(sentences, cosines, strict=True)), abs=1e-3)
    encoder = Encoder(model, flag.removesuffix("token").partition("_")[0])
    alone = np.concatenate([encoder.encode([sentence]) for sentence in sentences])
    np.testing.assert_allclose(encoder.encode(sentences), alone, atol=1e-5)


def test_dpr_classes_use_two_towers_and_plain_inner_products(
    tiny_model, corpus, build, hits, sentences, radi_cli, tmp_path
):
    context, question = tiny_model("DPRContextEncoder"), tiny_model("DPRQuestionEncoder", seed=1)
    query = outputs(question, QUERY, "DPRQuestionEncoder").pooler_output[0]
    expected = {
        text: float(outputs(context, text, "DPRContextEncoder").pooler_output[0] @ query)
        for text in sentences
    }
    index = build(corpus, "--kind=dpr", "--encoder", context, "--query-encoder", question)
    assert scores(hits(index, QUERY)) == pytest.approx(expected, abs=2e-2)
    alone = radi_cli("index", corpus, "--out", tmp_path / "x", "--kind=dpr", "--encoder", context)
    assert "query_encoder" in alone.refusal()


def test_projections_and_prompts_are_applied(tiny_model, corpus, build, hits, sentences):
    model, weight = tiny_model(pooling="cls_token"), torch.randn(4, 32) / 8
    modules = json.loads((model / "modules.json").read_text())
    modules[2] = {"type": "sentence_transformers.models.Dense", "path": "2_Dense"}
    (model / "2_Dense").mkdir()
    save_file({"linear.weight": weight}, model / "2_Dense/model.safetensors")
    for name, value in {
        "modules.json": modules,
        "2_Dense/config.json": {"in_features": 32, "out_features": 4, "bias": False},
        "config_sentence_transformers.json": {"prompts": {"query": "cat ", "document": "pan "}},
    }.items():
        (model / name).write_text(json.dumps(value))

    def vector(text):
        return torch.tanh(weight @ outputs(model, text).last_hidden_state[0, 0])

    for prefix, options in [("cat ", []), ("boy ", ["--query-prefix", "boy "])]:
        index = build(corpus, "--kind=dpr", "--encoder", model, *options, name=prefix)
        expected = float(vector(prefix + QUERY) @ vector("pan " + sentences[0]))
        assert scores(hits(index, QUERY))[sentences[0]] == pytest.approx(expected, abs=2e-3)


def test_an_unnamed_pooling_is_asked_for_and_then_remembered(
    tiny_model, corpus, radi_cli, hits, tmp_path
):
    command = ["index", corpus, "--out", tmp_path / "x", "--kind=dpr", "--encoder", tiny_model()]
    assert "--pooling" in radi_cli(*command).refusal()
    assert radi_cli(*command, "--pooling", "mean").status == 0
    assert len(hits(tmp_path / "x", QUERY)) == 8


def test_the_encoder_may_move_but_not_change(
    encoder, tiny_model, corpus, build, hits, radi_cli, tmp_path
):
    model = shutil.copytree(encoder, tmp_path / "model")
    index = build(corpus, "--kind=dpr", "--encoder", model)
    before = hits(index, QUERY)
    shutil.copy(tiny_model(seed=1) / "model.safetensors", model)
    assert "was built with" in radi_cli("search", index, QUERY).refusal()
    shutil.rmtree(model)
    assert "--encoder" in radi_cli("search", index, QUERY).refusal()
    assert hits(index, QUERY, "--encoder", encoder) == before


@pytest.mark.parametrize("name", ["model.safetensors", "modules.json", "1_Pooling/config.json"])
def test_a_damaged_encoder_gets_one_line(encoder, corpus, radi_cli, tmp_path, name):
    model = shutil.copytree(encoder, tmp_path / "model")
    (model / name).write_text("[1]")
    result = radi_cli("index", corpus, "--out", tmp_path / "x", "--kind=dpr", "--encoder", model)
    assert "get it again" in result.refusal()


def test_encoding_resumes_on_other_devices(
    encoder, corpus, build, hits, radi_cli, tmp_path, monkeypatch, sentences
):
    monkeypatch.setattr(vectors, "SHARD_PASSAGES", 2)
    options = ["--kind=dpr", "--encoder", encoder]
    expected = hits(build(corpus, *options, name="whole"), QUERY)
    encode, encoded, interrupt = Encoder.encode, [], [sentences[4]]

    def watched(self, texts):
        if texts[0] in interrupt:
            interrupt.clear()
            raise KeyboardInterrupt
        encoded.extend(text for text in texts if text in sentences)
        return encode(self, texts)

    monkeypatch.setattr(Encoder, "encode", watched)
    command = ["index", corpus, "--out", tmp_path / "index", *options]
    stopped = radi_cli(*command)
    assert stopped.status == 130
    assert "8 vectors of 32 dimensions" in stopped.err
    assert "unfinished index" in radi_cli(*command, "--pooling", "cls").refusal()
    devices = min(torch.cuda.device_count() or 2, 2)
    assert hits(build(corpus, *options, "--devices", devices), QUERY) == expected
    assert sorted(encoded) == sorted(sentences)


@pytest.mark.parametrize(
    ("passages", "dimension", "bits"),
    [(573_520, 768, 32), (6_000_000, 384, 8), (21_000_000, 384, 6), (21_000_000, 768, 4)],
)
def test_storage_is_the_most_precise_that_fits(passages, dimension, bits):
    assert choose_storage(passages, dimension, 8).bits == bits


def test_a_small_memory_limit_compresses(encoder, corpus, radi_cli, hits, sentences, tmp_path):
    options = ["--kind=dpr", "--encoder", encoder, "--memory-gb", 5e-7]
    assert "to 8 bits" in radi_cli("index", corpus, "--out", tmp_path / "x", *options).err
    found = hits(tmp_path / "x", sentences[2], "--top-k", 20)
    assert (len(found), found[0]["text"]) == (8, sentences[2])


def clustered_recall(tmp_path, memory_gb):
    random = np.random.default_rng(0)
    points = random.normal(size=(50, 32))[random.integers(50, size=3200)]
    points = (points + random.normal(size=points.shape) / 2).astype(np.float16)
    passages, queries = points[:3000], points[3000:].astype(np.float32)
    np.save(tmp_path / "shard.npy", passages)
    write_faiss([tmp_path / "shard.npy"], choose_storage(3000, 32, memory_gb), tmp_path / "index")
    exact = np.argsort(-queries @ passages.T.astype(np.float32))[:, :10]
    found = VectorIndex(tmp_path / "index").search(queries, 10)
    return np.mean([np.isin(e, f.positions) for e, f in zip(exact, found, strict=True)])


@pytest.mark.usefixtures("encoder")
def test_six_bits_keep_nine_hits_of_ten(tmp_path):
    assert clustered_recall(tmp_path, 8) == 1
    assert 0.9 < clustered_recall(tmp_path, 1e-4) < 1


@pytest.mark.gpu
def test_a_gpu_encodes_as_the_cpu_does(encoder, sentences):
    model = Encoder(encoder, "mean")
    expected = model.encode(sentences)
    np.testing.assert_allclose(model.cuda().encode(sentences), expected, atol=1e-3)


def test_an_index_is_built_without_tf32_or_kernels_from_the_hub(
    encoder, corpus, build, monkeypatch
):
    precisions, load = set(), Mock(wraps=transformers.AutoModel.from_pretrained)
    monkeypatch.setattr(transformers.AutoModel, "from_pretrained", load)

    def encode(self, texts, plain=Encoder.encode):
        precisions.update([torch.get_float32_matmul_precision()] * (len(texts) > 1))
        return plain(self, texts)

    monkeypatch.setattr(Encoder, "encode", encode)
    with tf32(True):
        build(corpus, "--kind=dpr", "--encoder", encoder)
    assert (precisions, load.call_args.kwargs["use_kernels"]) == ({"highest"}, False)


def test_faiss_clusters_on_the_gpus_that_it_has(tmp_path, monkeypatch):
    faiss = import_faiss()
    stand_in = faiss.IndexFlatIP(8)
    monkeypatch.setattr(faiss, "get_num_gpus", lambda: 1)
    monkeypatch.setattr(faiss, "index_cpu_to_all_gpus", lambda index: stand_in)
    np.save(tmp_path / "shard.npy", np.random.default_rng(0).normal(size=(200, 8)))
    write_faiss([tmp_path / "shard.npy"], Storage(8, 16), tmp_path / "index")
    assert stand_in.ntotal == faiss.read_index(str(tmp_path / "index")).nlist == 5


@pytest.mark.slow
def test_the_default_encoder_finds_meaning_without_shared_words(corpus, build, hits):
    hub_model(DEFAULT_ENCODER)
    index = build(corpus, "--kind=dpr")
    assert hits(index, "kitten nap couch")[0]["text"] == "A cat sleeps on the warm sofa."
