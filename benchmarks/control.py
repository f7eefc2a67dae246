"""Constraints taken from one reference of each concept set, for any models that follow them.

    python benchmarks/control.py data COMMONGEN --out runs/control
    python benchmarks/control.py run runs/control/dev MODEL MODEL [--limit N] [key=value ...]
    python benchmarks/control.py sheet runs/control/dev [--faulty 3,17,40]

`data` writes the tasks for the holdout and for dev, and `train/`, a mixture of them with which to
fine-tune a `seq2seq`. `run` evaluates. `sheet` mixes the outputs for blind labelling, and with the
numbers of the ungrammatical ones, compares the models. The constraints read references, so every
result is marked as unfiltered, and its BLEU-4 compares only with the others here.
"""

import argparse
import json
import random
from pathlib import Path
from statistics import fmean

from scipy.stats import binomtest

import radi
from radi.config.recipes import load_config, parse_overrides
from radi.runs.atomic import write_json, write_text
from radi.tasks.base import task_of
from radi.text.inflections import concept_forms, coverage
from radi.text.templates import words_of
from radi.text.words import FUNCTION_WORDS, split_words, write_sentence, written_as_a_sentence

TASKS = ("last-words", "word-at-position", "length", "position-and-length", "draft")
LABELLED_TASKS, LABELLED_SETS = TASKS[1:4], 100
LAST_WORDS, MOST_WORDS = 3, 20


def constraints(task, example, chance):
    """From a reference that is not too long for the models, or else from the shortest."""
    texts = [words_of(text) for text in example.references]
    words = chance.choice([one for one in texts if len(one) <= MOST_WORDS] or [min(texts, key=len)])
    words, inner = words[:MOST_WORDS], range(1, min(len(words), MOST_WORDS) - 1)
    at = chance.choice([i for i in inner if words[i].lower() not in FUNCTION_WORDS] or [0])
    placed = {"template": f"{'_ ' * at}{words[at]} ..."}
    dropped = concept_forms([chance.choice(example.concepts)])
    return {
        "last-words": {"template": "... " + " ".join(words[1:][-LAST_WORDS:])},
        "word-at-position": placed,
        "length": {"length": len(words)},
        "position-and-length": placed | {"length": len(words)},
        "draft": {"draft": write_sentence(one for one in words if one.lower() not in dropped)},
    }[task]


def write_rows(path, rows):
    lines = (
        json.dumps({"concepts": one.concepts, "references": references, **asked}) + "\n"
        for one, references, asked in rows
    )
    write_text(path, "".join(lines))


def write_data(options):
    task = task_of(load_config("radi4gcr-cpu", [f"data.path={options.commongen}"]))
    splits = task.divide(task.read("train"))
    for name, examples in {"holdout": splits.holdout, "dev": splits.others["dev"]}.items():
        # In a random order, so that the first N are a fair sample.
        examples = random.Random(0).sample(examples, len(examples))
        for kind in TASKS:
            rows = [
                (one, one.references, constraints(kind, one, random.Random(one.query)))
                for one in examples
            ]
            write_rows(options.out / name / kind / "dev.jsonl", rows)
    chance = random.Random(0)
    single = [
        radi.Example(one.concepts, (text,))
        for one in splits.train
        for text in one.references
        if written_as_a_sentence(text) and 3 <= len(words_of(text)) <= MOST_WORDS
    ]
    rows = [(one, one.references, constraints(chance.choice(TASKS), one, chance)) for one in single]
    write_rows(options.out / "train/train.jsonl", rows)
    # So that their references stay out of the hits in training.
    unseen = [(one, one.references, {}) for one in splits.unseen if one.references]
    write_rows(options.out / "train/dev.jsonl", unseen)


def records(folder):
    return list(map(json.loads, (folder / "predictions.jsonl").read_text("utf-8").splitlines()))


def is_met(record):
    """A draft's constraint is to gain its missing concept, and to lose none."""
    return record.get("constraints_met", coverage(record["concepts"], record["prediction"]) == 1)


def share(flags):
    low, high = binomtest(sum(flags), len(flags)).proportion_ci(method="wilson")
    return f"{100 * fmean(flags):.1f} [{100 * low:.1f}, {100 * high:.1f}]"


def run(options):
    models = [word for word in options.rest if "=" not in word]
    settings = parse_overrides([word for word in options.rest if "=" in word])
    settings |= {"eval.metrics": ["bleu4", "coverage"], "eval.protocol": "coco", "eval.trace": 0}
    print("UNFILTERED: the constraints read references.\n")
    print("| Task | Model | Met | Coverage | BLEU-4 | Seconds each |\n|---|---|---|---|---|---|")
    for task in options.tasks:
        for model in models:
            out = options.folder / task / Path(model).name
            if not (out / "metrics.json").exists():
                own = {"data.path": str(out.parent), "eval.limit": options.limit}
                report = radi.evaluate(model, settings | own, out=out)
                write_json(out / "metrics.json", report | {"unfiltered": True})
            report = json.loads((out / "metrics.json").read_text("utf-8"))
            cells = [task, out.name, share(list(map(is_met, records(out))))]
            for name in ("coverage", "bleu4"):
                cells.append(f"{report['scores'][name]:.1f}")
                if name in report["intervals"]:
                    cells[-1] += " [{:.1f}, {:.1f}]".format(*report["intervals"][name])
            print(
                "|",
                " | ".join(cells),
                f"| {report['cost']['seconds_per_example']:.2f} |",
                flush=True,
            )


def sheet(options):
    rows = [
        (task, folder.name, at, record)
        for task in LABELLED_TASKS
        for folder in sorted(file.parent for file in options.folder.glob(f"{task}/*/metrics.json"))
        for at, record in enumerate(records(folder)[:LABELLED_SETS])
    ]
    random.Random(0).shuffle(rows)
    if options.faulty is None:
        for number, (*_, record) in enumerate(rows, start=1):
            print(number, write_sentence(split_words(record["prediction"])))
        return
    faulty, found = set(map(int, options.faulty.split(","))), {}
    for number, (task, model, at, record) in enumerate(rows, start=1):
        found.setdefault(task, {}).setdefault(model, {})[at] = number not in faulty, is_met(record)
    for task in LABELLED_TASKS:
        both = {}
        for model, labels in sorted(found[task].items()):
            both[model] = [all(labels[at]) for at in sorted(labels)]
            grammatical = share([label for label, _ in labels.values()])
            print(f"{task}, {model}: grammatical {grammatical}, and met too {share(both[model])}")
        (name, first), *others = both.items()
        for other, second in others:
            wins = [one for one, two in zip(first, second, strict=True) if one != two]
            p = binomtest(sum(wins), len(wins)).pvalue if wins else 1.0
            print(f"{task}, {name} against {other}: p = {p:.2g} in McNemar's exact test")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    for name, work in {"data": write_data, "run": run, "sheet": sheet}.items():
        commands.add_parser(name).set_defaults(work=work)
    of_data, of_run, of_sheet = commands.choices.values()
    of_data.add_argument("commongen")
    of_data.add_argument("--out", type=Path, default=Path("runs/control"))
    of_run.add_argument("folder", type=Path)
    of_run.add_argument("rest", nargs="+", help="models, and settings for all of them")
    of_run.add_argument("--limit", type=int)
    of_run.add_argument("--tasks", nargs="+", default=TASKS, choices=TASKS)
    of_sheet.add_argument("folder", type=Path)
    of_sheet.add_argument("--faulty", help="the sheet's ungrammatical sentences")
    options = parser.parse_args()
    options.work(options)


if __name__ == "__main__":
    main()
