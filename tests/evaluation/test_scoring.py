import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from scoring_support import score
from support import need_java

from radi.config.evaluation import PROTOCOLS
from radi.data.records import Example
from radi.errors import RadiError
from radi.metrics import meteor

EXAMPLES = [
    Example(("dog", "catch"), ("A dog catches a ball.", "The dog caught the ball in the park.")),
    Example(("girl", "ride"), ("A girl rides her bike down the hill.",)),
]
PREDICTIONS = ["The dog catches a ball in a park.", "A girl is on her bike."]
JAVA_FREE = ["bleu4", "rouge_l", "cider", "coverage"]

sentences = st.lists(st.sampled_from(["a", "dog", "runs", "home"]), max_size=8).map(" ".join)


def scores(predictions, examples=EXAMPLES, **options):
    report = score(predictions, examples, intervals=False, **options)
    assert report["missing"] == {}
    return report["scores"]


def test_a_report_says_how_it_was_made():
    report = score(PREDICTIONS, EXAMPLES, metrics=JAVA_FREE, data="toy", split="holdout")
    assert (report["protocol"], report["data"], report["split"]) == ("commongen", "toy", "holdout")
    assert (report["count"], report["selection"]) == (2, "as given")
    assert report["scale"] == {"bleu4": 100, "rouge_l": 100, "cider": 10, "coverage": 100}
    assert {"radi", "pycocoevalcap", "spacy", "lemminflect"} <= set(report["versions"])
    assert report["scores"]["coverage"] == 75
    assert report["intervals"] == {}  # Of two examples.
    assert "CIDEr" in report["warning"]
    assert report == score(PREDICTIONS, EXAMPLES, metrics=JAVA_FREE, data="toy", split="holdout")


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(sentences, st.lists(sentences, min_size=1, max_size=3)), min_size=1))
def test_pooled_bleu_equals_the_official_scorer(rows):
    official, _ = Bleu().compute_score(
        {at: group for at, (_, group) in enumerate(rows)},
        {at: [prediction] for at, (prediction, _) in enumerate(rows)},
        verbose=0,
    )
    ours = scores(
        [prediction for prediction, _ in rows],
        [Example(references=tuple(group)) for _, group in rows],
        metrics=["bleu1", "bleu2", "bleu3", "bleu4"],
        protocol="nlg-eval",
    )
    assert list(ours.values()) == pytest.approx([100 * value for value in official])


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_line_separators_count_as_spaces(protocol):
    need_java()
    separators = ["\n", "\r", "\r\n", "\v", "\f", "\x85", "\u2028", "\u2029"]
    options = {"metrics": ["bleu4", "rouge_l", "meteor"], "protocol": protocol}
    broken = [PREDICTIONS[0].replace(" ", separator) for separator in separators]
    examples = [
        Example(references=(EXAMPLES[0].references[0].replace(" ", separator),))
        for separator in separators
    ]
    plain = [Example(references=EXAMPLES[0].references[:1])] * len(separators)
    expected = scores(PREDICTIONS[:1] * len(separators), plain, **options)
    assert scores(broken, examples, **options) == expected


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_character_shifts_or_stops_the_java_scorers(protocol):
    need_java()
    marks = [
        *map(chr, range(256)),
        "|||",
        "||||",
        "\ud800",
        "\ufeff",
        "😀",
        "犬",
        "<a",
        "b>",
        "<!--",
    ]
    odd = [text for mark in marks for text in (mark, f"a {mark} dog{mark}")]
    examples = [Example(references=(text,)) for text in [*odd, "the last cat sleeps"]]
    result = scores([*odd, "the last cat sleeps"], examples, metrics=["meteor"], protocol=protocol)
    assert result["meteor"] > 99


@pytest.mark.slow
def test_meteors_separator_does_not_split_a_reference():
    need_java()
    options = {"metrics": ["meteor"], "protocol": "nlg-eval"}
    split = scores(["a dog runs"], [Example(references=("a dog runs ||| a cat naps",))], **options)
    whole = scores(["a dog runs"], [Example(references=("a dog runs a cat naps",))], **options)
    assert split == whole
    assert whole["meteor"] < 50


def test_empty_predictions_score_zero():
    need_java()
    result = scores(["", ""], metrics=[*JAVA_FREE, "meteor"])
    assert list(result.values()) == pytest.approx([0] * 5)


@pytest.mark.slow
def test_meteor_ignores_the_locale(monkeypatch):
    need_java()
    expected = scores(PREDICTIONS, metrics=["meteor"])
    meteor._server.close()
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Duser.language=de -Duser.country=DE")
    assert scores(PREDICTIONS, metrics=["meteor"]) == expected


def test_without_java_the_other_scores_go_on(programs):
    programs()
    report = score(PREDICTIONS, EXAMPLES, metrics=[*JAVA_FREE, "meteor", "spice"])
    assert list(report["scores"]) == JAVA_FREE
    assert list(report["missing"]) == ["meteor", "spice"]
    assert all("needs Java" in reason for reason in report["missing"].values())

    report = score(PREDICTIONS, EXAMPLES, metrics=JAVA_FREE, protocol="coco")
    assert list(report["scores"]) == ["coverage"]
    assert "needs Java" in report["missing"]["bleu4"]


@pytest.mark.parametrize(
    ("java", "reason"),
    [
        ("echo 'Error: no heap' >&2; exit 3", "status 3 (Error: no heap)"),
        ("exec sleep 60", "RADI_JAVA_TIMEOUT"),
        ("while read line; do echo nonsense; done", "the scorer failed"),
    ],
)
def test_a_broken_java_is_reported(programs, monkeypatch, java, reason):
    programs(java=java)
    monkeypatch.setenv("RADI_JAVA_TIMEOUT", "2")
    report = score(PREDICTIONS, EXAMPLES, metrics=["meteor", "bleu4"])
    assert reason in report["missing"]["meteor"]
    assert list(report["scores"]) == ["bleu4"]


def test_coverage_needs_concepts():
    examples = [Example(text="a question", references=("an answer",))]
    report = score(["an answer"], examples, metrics=["rouge_l", "coverage"])
    assert report["scores"] == {"rouge_l": 100}
    assert "no concepts" in report["missing"]["coverage"]


def test_ngram_recall_is_a_mean_over_orders_and_references_and_forgives_extra_words():
    examples = [Example(("dog",), references=("a dog runs home", "a dog sleeps"))]
    expected = 100 * (3 / 4 + 2 / 3 + 1 / 2 + 0 + 2 / 3 + 1 / 2 + 0 + 0) / 8
    for prediction in ("a dog runs", "at noon a dog runs away"):
        report = score([prediction], examples, metrics=["ngram_recall"])
        assert report["scores"] == {"ngram_recall": pytest.approx(expected)}


def test_unequal_counts_are_refused():
    with pytest.raises(RadiError, match="1 predictions for 2 examples"):
        score(PREDICTIONS[:1], EXAMPLES, metrics=["bleu4"])
