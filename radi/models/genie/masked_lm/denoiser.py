"""The masked language model as encoder and denoiser. N counts a batch's target tokens, and V its
vocabulary.

It reads a latent as a belief, w = softmax(log prior + evidence)^2. Its input is sum_v w_v E_v, and
the mask token's vector takes the weight that is left. So pure noise reads as masks and a clean
latent as text, as in pre-training, and the network needs no input for the time.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from radi.models.base import Batch
from radi.models.genie.masked_lm.attention import Layout, Memory
from radi.models.genie.masked_lm.backbone import Backbone, Settings
from radi.models.genie.masked_lm.coverage import Coverage, Rest
from radi.models.genie.subwords import END, frequencies

_PRIOR_SHARES = (0.45, 0.25, 0.3)
"""Of the targets' tokens, the source's, and the concepts' forms."""
_FARTHEST_END = 8
_USUAL_LENGTH = 13


class Context(NamedTuple):
    """What all steps share."""

    batch: Batch
    memory: Memory
    vectors: Tensor  # (V, width), in autocast's precision, so that no step converts them
    concepts: Tensor  # (examples, concepts, width): the mean vector of each one's forms
    output_bias: Tensor  # (examples, V): -inf for a token that the example may not use
    frequency: Tensor  # (V,)
    log_prior: Tensor  # (examples, V)
    length_mean: Tensor  # (examples,): of the logarithm of the target's tokens, with its end
    length_spread: Tensor


class Denoiser(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._mask_id = settings.mask_id
        self.backbone, width = Backbone(settings), settings.network["hidden_size"]
        self.plan, self.gates = Plan(width), Gates(width)
        self.length = Probe(width, [math.log(_USUAL_LENGTH), math.log(0.25)])

    def encode(self, batch: Batch, counts: Tensor) -> Context:
        """Read the query and the passages, once for all steps."""
        vectors, vocabulary = self.backbone.vectors, batch["vocabulary"]
        source = Layout.read(batch, "source")
        # The passages need their gradient, though they are most of the tokens. Without it, training
        # shifts the other keys against theirs, which shift along, and the logits grow without end.
        states, memory = self.backbone(
            vectors[batch["source_ids"]], batch["source_positions"], source
        )
        mean, log_spread = self.length(source.padded(states)[:, 0]).unbind(-1)
        frequency = frequencies(counts, vocabulary)
        prior = _prior(batch, frequency)
        barred = batch.get("allowed", torch.ones_like(prior)).float().log()
        bias = self.backbone.output_bias[vocabulary] + barred
        log_prior = prior.log() + barred
        words, forms = vectors.index_select(0, vocabulary), batch["forms"]
        shares = F.normalize((forms != END).float(), p=1, dim=-1)
        concepts = (shares[..., None] * words[forms]).sum(2)
        if torch.is_autocast_enabled(words.device.type):
            words = words.to(torch.get_autocast_dtype(words.device.type))
        return Context(
            batch, memory, words, concepts, bias, frequency, log_prior, mean, log_spread.exp()
        )

    def log_beliefs(self, evidence: Tensor, layout: Layout, context: Context) -> Tensor:
        return context.log_prior[layout.examples] + evidence

    def beliefs(self, log_beliefs: Tensor) -> Tensor:
        return log_beliefs.softmax(-1).square()

    def forward(self, beliefs: Tensor, layout: Layout, context: Context) -> Tensor:
        """Logits (N, V), before each position's own evidence is added."""
        is_end = (layout.remaining == 0)[:, None]
        own = torch.where(
            is_end, torch.arange(beliefs.shape[1], device=beliefs.device) == END, beliefs
        )
        masked = 1 - own.sum(-1, keepdim=True)
        coverage = Coverage(layout, context.batch["forms"], context.frequency)
        rest, room = coverage.rest(own), coverage.of_others(masked[:, 0])
        inputs = own @ context.vectors + masked * self.backbone.vectors[self._mask_id]
        inputs = inputs + self.plan(own, rest, room, layout, context)
        states, _ = self.backbone(inputs, layout.places + 1, layout, context.memory)
        logits = F.linear(states, context.vectors).float() + context.output_bias[layout.examples]
        return self.gates(logits, states, own, rest, coverage, layout, context)


class Probe(nn.Module):
    """A linear map of normalised states, which starts at given outputs.

    Adam moves every weight at about one rate, which is too fast for the matrix and too slow for
    the bias, so both are scaled.
    """

    def __init__(self, width: int, start: list[float]) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(len(start), width))
        self.bias = nn.Parameter(torch.tensor(start) / 5)

    def forward(self, states: Tensor) -> Tensor:
        normalised = F.layer_norm(states, states.shape[-1:])
        return 0.1 * F.linear(normalised, self.weight).float() + 5 * self.bias


class Plan(nn.Module):
    """What attention is slow to learn: the unsaid concepts, the room for them, and the end."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.of_concepts = nn.Parameter(torch.zeros(width))
        self.of_counts = nn.Parameter(torch.zeros(5 + _FARTHEST_END, width))

    def forward(
        self, beliefs: Tensor, rest: Rest, room: Tensor, layout: Layout, context: Context
    ) -> Tensor:
        """`room` (N,) counts the masks in the rest of the sentence."""
        unsaid = (rest.unsaid[..., None] * context.concepts[layout.examples]).sum(1)
        count = rest.unsaid.sum(-1)
        counts = [
            count / 2,
            count.clamp(max=1),
            count / (room + 1),
            room.log1p() / 2,
            beliefs.sum(-1),
        ]
        to_end = F.one_hot(layout.remaining.clamp(max=_FARTHEST_END - 1), _FARTHEST_END)
        features = torch.cat([torch.stack(counts, -1), to_end.float()], -1)
        return 3 * self.of_concepts * unsaid + 0.3 * features @ self.of_counts


class Gates(nn.Module):
    """Learned weights, for each position, on terms that are added to its logits."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.of_vocabulary = Probe(width, [0.0, -2.0])  # frequent; repeated
        self.of_concepts = Probe(width, [3.0, -1.0])  # unsaid; said
        self.of_phrases = Probe(width, [0.3, 0.3, 0.3, 0.0, 0.0, 0.0, 0.0, 0.0, 2.0, 2.0])

    def forward(
        self,
        logits: Tensor,
        states: Tensor,
        beliefs: Tensor,
        rest: Rest,
        coverage: Coverage,
        layout: Layout,
        context: Context,
    ) -> Tensor:
        frequent, repeated = self.of_vocabulary(states).split(1, -1)
        unsaid, said = self.of_concepts(states).split(1, -1)
        logits = logits.addcmul(frequent, context.frequency.log() / 3)
        logits = coverage.added(logits, rest, unsaid, said, repeated)
        phrases = context.batch["phrases"][layout.examples]
        counts = _phrase_counts(beliefs, phrases, layout, context.batch)
        return logits.scatter_add(1, phrases, (self.of_phrases(states)[..., None] * counts).sum(1))


def _prior(batch: Batch, frequency: Tensor) -> Tensor:
    """(examples, V): what a position is likely to hold, wherever it is."""
    phrases, forms = batch["phrases"], batch["forms"]
    zeros = frequency.new_zeros(len(phrases), len(frequency))
    weights = (batch["phrase_weights"] + 0.3 * batch["phrase_is_form"]) * (phrases != END)
    in_source = zeros.scatter_add(1, phrases, weights) / weights.sum(1, keepdim=True).clamp(min=5)
    usual = (frequency + in_source).sqrt().gather(1, forms.flatten(1)).view_as(forms)
    shares = F.normalize(usual * (forms != END), p=1, dim=-1).flatten(1)
    of_concepts = F.normalize(zeros.scatter_add(1, forms.flatten(1), shares), p=1, dim=-1)
    common, copied, conceptual = _PRIOR_SHARES
    return common * frequency + copied * in_source + conceptual * of_concepts


def _phrase_counts(beliefs: Tensor, phrases: Tensor, layout: Layout, batch: Batch) -> Tensor:
    """(N, 10, source tokens): how often the source has a token beside a position's neighbours.

    A token's count stands at its first place in the source.
    """

    def match(distance: int) -> Tensor:
        """How far the neighbour at `distance` is the token that far from each source token."""
        neighbours = (torch.arange(len(beliefs), device=beliefs.device) + distance) % len(beliefs)
        # Before a sentence stands the end of another, so its start matches a passage's too.
        inside = (layout.places + distance >= -1) & (distance <= layout.remaining)
        tokens = F.pad(phrases, (-distance, distance), value=END)
        return beliefs[neighbours[:, None], tokens] * inside[:, None]

    before, after, two_before, two_after = map(match, (-1, 1, -2, 2))
    weights, is_form = (
        batch[name][layout.examples] for name in ("phrase_weights", "phrase_is_form")
    )
    contexts = [
        before,
        after,
        two_before,
        two_after,
        before * two_before,
        after * two_after,
        before * after,
    ]
    terms = [weights, *(weights * context for context in contexts)]
    terms += [
        is_form * before * (F.pad(phrases, (1, -1)) != END),
        is_form * after * (F.pad(phrases, (-1, 1)) != END),
    ]
    stacked = torch.stack(terms, 1) * (phrases != END)[:, None]
    firsts = batch["phrase_firsts"][layout.examples, None].expand_as(stacked)
    return (3 * torch.zeros_like(stacked).scatter_add_(2, firsts, stacked)).log1p()
