"""Mix several systems' outputs for blind labelling, and count the labels.

    python benchmarks/blind_grammar.py SYSTEM SYSTEM ... > sheet.txt
    python benchmarks/blind_grammar.py SYSTEM SYSTEM ... --faulty 3,17,40 --senseless 8,21

Each system is a predictions.jsonl or a text file with a line for each concept set. All are written
in one style, so that case and spacing do not give a system away.
"""

import argparse
import json
import random
from pathlib import Path

from radi.text.words import split_words, write_sentence

SAMPLE = 100


def sentences(path):
    lines = path.read_text(encoding="utf-8").splitlines()
    texts = [json.loads(line)["prediction"] for line in lines] if path.suffix == ".jsonl" else lines
    return [write_sentence(split_words(text)) for text in texts]


def numbers(text):
    return set(map(int, text.split(",")))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("systems", type=Path, nargs="+")
    parser.add_argument("--faulty", type=numbers, help="the sheet's ungrammatical sentences")
    parser.add_argument(
        "--senseless", type=numbers, default=set(), help="grammatical, but no sensible scene"
    )
    options = parser.parse_args()

    chance, outputs = random.Random(0), {path: sentences(path) for path in options.systems}
    if len(counts := set(map(len, outputs.values()))) > 1:
        parser.error(f"the systems have {sorted(counts)} lines; give each one for each concept set")
    sets = chance.sample(range(counts.pop()), SAMPLE)
    sheet = [(path, texts[at]) for path, texts in outputs.items() for at in sets]
    chance.shuffle(sheet)
    if options.faulty is None:
        for number, (_, text) in enumerate(sheet, start=1):
            print(number, text)
        return
    for path in outputs:
        own = {number for number, (system, _) in enumerate(sheet, start=1) if system == path}
        grammatical = own - options.faulty
        sensible = grammatical - options.senseless
        print(f"{path}: of {SAMPLE}, {len(grammatical)} grammatical, {len(sensible)} also sensible")


if __name__ == "__main__":
    main()
