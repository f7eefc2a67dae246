from itertools import product

import pytest
import torch

from radi.diffusion.guidance import Automaton, conditioned, mean_field

TOKENS = 4
# One or more of the tokens 0 and 1, or of the pair (2, 3); then a 3.
EDGES = [(0, 2, TOKENS), (0, 3, 2), (3, 2, 3), (2, 2, TOKENS), (2, 3, 2), (2, 1, 3)]
AUTOMATON = Automaton(*torch.tensor(EDGES).T, torch.tensor([[True, True, False, False]]), 4)


def is_accepted(tokens):
    words = "".join(map(str, tokens[:-1])).replace("23", "0")
    return tokens[-1] == 3 and set(words) <= {"0", "1"}


@pytest.mark.parametrize("seed", range(3))
def test_conditioned_logits_equal_those_from_listing_all_sequences(seed):
    logits = 2 * torch.randn(3, 5, TOKENS, generator=torch.Generator().manual_seed(seed))
    lengths = torch.tensor([5, 2, 4])
    marginals, best = (conditioned(logits, AUTOMATON, lengths, best) for best in (False, True))
    for row, length in enumerate(lengths.tolist()):
        accepted = torch.tensor([*filter(is_accepted, product(range(TOKENS), repeat=length))])
        weights = logits[row, range(length), accepted].sum(1).softmax(0)
        expected = (weights[:, None, None] * torch.eye(TOKENS)[accepted]).sum(0)
        torch.testing.assert_close(marginals[row, :length].softmax(-1), expected)
        assert best[row, :length].argmax(-1).equal(accepted[weights.argmax()])


@pytest.mark.parametrize("seed", range(3))
def test_mean_field_gives_a_contested_token_to_the_position_that_wants_it_more(seed):
    lead = torch.rand((), generator=torch.Generator().manual_seed(seed))
    logits = torch.tensor([[2.0 + lead, 0.0], [1.0, 0.0]])

    def without_repeats(logits, probabilities):
        return logits - torch.tensor([3.0, 0.0]) * probabilities.flip(0)

    assert logits.argmax(-1).tolist() == [0, 0]
    settled = mean_field(logits, without_repeats)
    assert without_repeats(logits, settled).argmax(-1).tolist() == [0, 1]
    torch.testing.assert_close(settled.sum(-1), torch.ones(2))
    torch.testing.assert_close(mean_field(logits, lambda own, _: own), logits.softmax(-1))
