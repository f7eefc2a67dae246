"""Mix two systems' outputs for blind labelling, and count the labels.

    python benchmarks/blind_grammar.py FIRST SECOND > sheet.txt
    python benchmarks/blind_grammar.py FIRST SECOND --faulty 3,17,40

Each system is a predictions.jsonl or a text file with a line for each concept set. Both are written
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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("systems", type=Path, nargs=2)
    parser.add_argument("--faulty", help="the numbers of the sheet's ungrammatical sentences")
    options = parser.parse_args()

    chance, outputs = random.Random(0), {path: sentences(path) for path in options.systems}
    sets = chance.sample(range(min(map(len, outputs.values()))), SAMPLE)
    sheet = [(path, texts[at]) for path, texts in outputs.items() for at in sets]
    chance.shuffle(sheet)
    if options.faulty is None:
        for number, (_, text) in enumerate(sheet, start=1):
            print(number, text)
        return
    faulty = [sheet[number - 1][0] for number in set(map(int, options.faulty.split(",")))]
    for path in outputs:
        print(f"{path}: {SAMPLE - faulty.count(path)} of {SAMPLE} grammatical")


if __name__ == "__main__":
    main()
