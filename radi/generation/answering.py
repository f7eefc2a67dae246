"""Answering a whole split of questions, scoring the answers, and writing both down."""

from __future__ import annotations

import dataclasses
import json
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from radi.config.keys import all_keys, flatten
from radi.config.schema import Config
from radi.console import Progress, notice
from radi.data.question_layouts import Question
from radi.data.questions import load_questions, questions_name
from radi.data.records import Example, Passage
from radi.generation.evaluating import Evaluation, save_traces
from radi.generation.journal import Answer, Journal
from radi.generation.loaded import fallback_mark
from radi.generation.names import ENDPOINT, LOCAL
from radi.generation.prompts import question_prompt
from radi.generation.questions import GOLD_ONLY, retrieved_questions, searches_gold_only
from radi.generation.writing import Generator
from radi.metrics.answer_report import answer_report, score_answers
from radi.metrics.answers import holds_answer
from radi.retrieval.dense.towers import LazyEncoder
from radi.runs.atomic import write_json, write_text
from radi.runs.fingerprint import fingerprint
from radi.runs.ranks import Ranks

_COUNTERS = ("generated_tokens", "model_calls")
_DECIDE_ANSWERS = ("seed", "data.", "retrieval.", "qa.", "masked.", "llm.", "sample.", "eval.split")
_HARMLESS = ("llm.retries", "llm.timeout", "retrieval.devices", "qa.drift_encoder")
# These count only when they are set, so that a journal from before them keeps its name.
_LATER_KEYS = ("sample.wave", "sample.clamp")
_APPROXIMATE = "The decoding is approximate, and can answer otherwise than the exact one."


def evaluate_answers(
    writer: Generator,
    config: Config,
    out: Path,
    system: Mapping[str, Any],
    ranks: Ranks | None = None,
) -> Evaluation:
    """Evaluate on `eval.split`, resuming after the last finished batch. metrics.json comes last.

    `system` has a `name`, and all else that tells this writer from others, such as its weights.
    """
    ranks, split = ranks or Ranks(), config.eval.split

    def prepare() -> tuple[list[Question], list[str]]:
        whole = load_questions(config.data.path, split)
        notes = [GOLD_ONLY] if searches_gold_only(config, split, whole) else []
        return retrieved_questions(config, split, whole), notes

    questions, notes = ranks.on_first(prepare)
    journal = Journal(out, (dict(system), _deciding(config)))
    size = _batch_size(config, system)
    answers = _answer_all(writer, questions, journal, size, ranks)

    def score_and_save() -> Evaluation:
        predictions = [answer.prediction for answer in answers]
        encoder = LazyEncoder(config.qa.drift_encoder)
        scored = score_answers(predictions, questions, encoder, list(map(_speed, answers)))
        data = questions_name(config.data.path)
        report = answer_report(scored, predictions, encoder, data=data, split=split)
        report["notes"] += notes + ([_APPROXIMATE] if system.get("approximate") else [])
        mark = fallback_mark(config.retrieval)
        report |= {
            **mark,
            "system": dict(system),
            "source": _source(questions, answers),
            "cost": {"batch_size": size, **_totals(answers)},
            "settings": answer_settings(config, system),
        }
        records = [
            _record(question, predictions[at], scored.of_question(at)) | mark
            for at, question in enumerate(questions)
        ]
        # Scores of earlier predictions must never stand beside these.
        (out / "metrics.json").unlink(missing_ok=True)
        write_text(out / "predictions.jsonl", "".join(json.dumps(r) + "\n" for r in records))
        save_traces(writer, questions[: config.eval.trace], records, out)
        write_json(out / "metrics.json", report)
        journal.remove()
        notice(f"Wrote predictions.jsonl and metrics.json to {out}")
        return Evaluation(report, records)

    return ranks.on_first(score_and_save)


def answer_settings(config: Config, system: Mapping[str, Any]) -> dict[str, Any]:
    """The `settings` of metrics.json: with `system`, all that gives the same figures again."""
    values = dataclasses.asdict(config)
    decoding = "llm" if _is_language_model(system) else "masked"
    layout = Example(text="QUESTION", passages=(Passage("", "PASSAGE"),))
    return {
        "seed": config.seed,
        "data": config.data.path,
        **{section: values[section] for section in ("retrieval", "eval", decoding)},
        "qa": values["qa"] | {"prompt": question_prompt(layout, config.qa.instruction)},
    }


def _answer_all(
    writer: Generator, questions: Sequence[Question], journal: Journal, size: int, ranks: Ranks
) -> list[Answer]:
    known = ranks.on_first(journal.start)
    waiting = [question for question in questions if _key(question) not in known]
    if done := len(questions) - len(waiting):
        notice(f"Resuming: {done:,} of {len(questions):,} questions have their answers.")
    # Like lengths waste the least on padding, and a lack of memory shows in the first batch.
    waiting.sort(key=lambda one: -len(one.text) - sum(len(p.text) for p in one.passages))
    step = size * ranks.size
    with Progress("Answering", len(questions), done) as progress:
        for start in range(0, len(waiting), step):
            answers = ranks.share_out(waiting[start : start + step], partial(_answer, writer))
            ranks.on_first(partial(journal.add, answers))
            known.update((answer.key, answer) for answer in answers)
            progress.advance(len(answers))
    return [known[_key(question)] for question in questions]


def _answer(writer: Generator, questions: Sequence[Question]) -> list[Answer]:
    if not questions:
        return []
    blind = [Example(text=question.text, passages=question.passages) for question in questions]
    before = [getattr(writer, counter, None) for counter in _COUNTERS]
    started = time.perf_counter()
    outputs = writer.write(blind)
    seconds = (time.perf_counter() - started) / len(blind)
    tokens, calls = (
        None if count is None else (getattr(writer, counter) - count) / len(blind)
        for counter, count in zip(_COUNTERS, before, strict=True)
    )
    return [
        Answer(_key(one), o.sentence, o.passages_read, o.truncated, seconds, tokens, calls)
        for one, o in zip(questions, outputs, strict=True)
    ]


def _key(question: Question) -> str:
    return fingerprint(question.id, question.text, [p.text for p in question.passages])


def _deciding(config: Config) -> dict[str, Any]:
    return {
        name: value
        for name, value in flatten(dataclasses.asdict(config)).items()
        if name.startswith(_DECIDE_ANSWERS)
        and name not in _HARMLESS
        and not (name in _LATER_KEYS and value == all_keys()[name].default)
    }


def _is_language_model(system: Mapping[str, Any]) -> bool:
    return str(system["name"]).startswith((LOCAL, ENDPOINT))


def _batch_size(config: Config, system: Mapping[str, Any]) -> int:
    if str(system["name"]).startswith(ENDPOINT):
        return config.llm.concurrency
    return config.llm.batch_size if _is_language_model(system) else config.masked.batch_size


def _speed(answer: Answer) -> dict[str, float]:
    if answer.generated_tokens is None or answer.seconds <= 0:
        return {"seconds": answer.seconds}
    rate = answer.generated_tokens / answer.seconds
    return {"seconds": answer.seconds, "tokens_per_second": rate}


def _source(questions: Sequence[Question], answers: Sequence[Answer]) -> dict[str, float]:
    held = [holds_answer(one.passages, one.references) for one in questions if one.references]
    return {
        "passages_read": sum(answer.passages_read for answer in answers) / len(answers),
        "truncated_share": sum(answer.truncated for answer in answers) / len(answers),
        **({"answer_retrieved_share": sum(held) / len(held)} if held else {}),
    }


def _totals(answers: Sequence[Answer]) -> dict[str, int]:
    shares = {counter: [getattr(answer, counter) for answer in answers] for counter in _COUNTERS}
    return {counter: round(sum(each)) for counter, each in shares.items() if None not in each}


def _record(question: Question, prediction: str, scores: dict[str, float]) -> dict[str, Any]:
    return {
        "id": question.id,
        "concepts": [],
        "source": question.text,
        "prediction": prediction,
        "passages": [passage.text for passage in question.passages],
        "references": list(question.references),
        "scores": scores,
    }
