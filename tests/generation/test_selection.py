from radi import Example
from radi.models.selection import ranked

CONCEPTS = Example(("dog", "catch", "frisbee"))


def choose(*arguments):
    return ranked(*arguments)[0]


def test_the_candidate_that_agrees_with_the_others_wins():
    candidates = [
        "Frisbee caught dog yesterday.",
        "A dog catches a frisbee outside.",
        "A dog catches a frisbee.",
        "A big dog catches a frisbee.",
    ]
    assert choose(candidates, CONCEPTS, []) == "A dog catches a frisbee."


def test_passages_break_a_tie():
    candidates = ["A dog catches a red frisbee.", "A dog catches a blue frisbee."]
    assert choose(candidates, CONCEPTS, []) == candidates[0]
    assert choose(candidates, CONCEPTS, ["He has a blue frisbee."]) == candidates[1]


def test_missing_concepts_repeats_and_emptiness_lose():
    good = "A dog catches a frisbee."
    for bad in (
        "A dog catches a ball.",
        "A dog catches a dog frisbee.",
        "A dog catches a a frisbee.",
        "",
    ):
        assert choose([bad, good], CONCEPTS, []) == good


def test_the_likelier_of_two_otherwise_equal_candidates_wins():
    candidates = ["A dog catches a red frisbee.", "A dog catches a blue frisbee."]
    assert choose(candidates, CONCEPTS, [], [-2.0, -1.0]) == candidates[1]


def test_a_penalty_counts_the_content_words_that_are_no_concept():
    candidates = ["A dog catches a red frisbee.", "The dogs have caught some of their frisbees."]
    arguments = (candidates, CONCEPTS, [], [-1.0, -1.05])
    assert ranked(*arguments) == candidates
    assert ranked(*arguments, extra_word_penalty=0.15) == candidates[::-1]


def test_without_concepts_no_word_is_extra():
    candidates = ["The Mill serves cheap French food.", "The Mill serves food."]
    assert (
        ranked(candidates, Example(text="The Mill"), [], [-1.0, -1.05], extra_word_penalty=1)
        == candidates
    )
