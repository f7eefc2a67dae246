import json


def test_training_runs_with_every_retriever(radi_cli, any_kind, corpus, sentences, tmp_path):
    keys = [f"retrieval.{name}={value}" for name, value in any_kind.items()]
    keys += [f"retrieval.corpus={corpus}", "retrieval.include_train=false", "data.path=sample"]
    keys += ["train.steps=2", "eval.limit=20", "eval.every=0", f"run.dir={tmp_path / 'run'}"]
    assert radi_cli("train", "tiny", *keys, "--json").json()["count"] == 20
    rows = (tmp_path / "run/eval/dev/predictions.jsonl").read_text().splitlines()
    passages = {text for row in rows for text in json.loads(row)["passages"]}
    assert passages and passages <= set(sentences)
