import pytest

QUICK = ("masked.gen_length=4", "masked.steps=2")


@pytest.fixture
def documents(tmp_path):
    (tmp_path / "docs/guides").mkdir(parents=True)
    (tmp_path / "docs/guides/mill.md").write_text("# Mill\n\nThe mill grinds \x1b[2Jbarley.\n")
    (tmp_path / "docs/barn.txt").write_text("The barn stands beside the mill. " + "Hay. " * 390)
    (tmp_path / "docs/lake.txt").write_text("Trout live here.")
    return f"retrieval.corpus={tmp_path / 'docs'}"


def test_it_shows_the_passages_with_their_files(radi_cli, dream, documents):
    arguments = ["answer", dream, "What does the mill grind?", documents, *QUICK]
    found = radi_cli(*arguments, "--json").json()
    assert [hit["source"] for hit in found["hits"]] == ["guides/mill.md", "barn.txt"]
    assert (found["passages_read"], found["truncated"]) == (1, True)
    assert found["model_calls"] >= 2 and found["seconds"] > 0
    shown = radi_cli(*arguments)
    assert shown.out.startswith(found["prediction"] + "\n")
    assert "[1] guides/mill.md\n    # Mill" in shown.out
    assert "[2] barn.txt (not read: no room)" in shown.out
    assert "\x1b" not in shown.out
    assert "room for 1 of 2 passages" in shown.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["retrieval.corpus=docs"], "the question is missing"),
        (["Which", "mill?"], "quotation marks"),
        (["Which mill?", "retrieval.corpus=/no/such/folder"], "/no/such/folder does not exist"),
    ],
)
def test_mistakes_are_refused_before_the_model_is_opened(radi_cli, tmp_path, arguments, message):
    assert message in radi_cli("answer", tmp_path / "no model", *arguments).refusal()


def test_a_model_of_concept_sets_is_refused(radi_cli, trained, documents):
    refusal = radi_cli("answer", trained, "Which mill?", documents).refusal()
    assert "was not trained to answer questions" in refusal


def test_a_bare_masked_language_model_says_how_to_fine_tune_it(radi_cli, bert, dream, documents):
    command = f"radi train spread-cpu model.pretrained={bert} "
    assert command in radi_cli("answer", bert, "Which mill?", documents, *QUICK).err
    assert "fine-tuning" not in radi_cli("answer", dream, "Which mill?", documents, *QUICK).err
