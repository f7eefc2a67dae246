"""A small table in E2E's layout, with model-written rows."""

import csv
import gzip
import random

NAMES = ["The Mill", "Café Rouge", "Zizzi", "McNally's", "Blue Spice", "Aromi", "iEat"]
PRICES = ["£20-25", "more than £30", "less than £20"]


def rows(names):
    made = [
        (f"name[{name}], priceRange[{price}]", text)
        for name in names
        for price in PRICES
        for text in (f"{name} costs {price}.", f"For {price} you can (often) eat at {name}")
    ]
    random.Random(0).shuffle(made)
    return made


def write_table(path, table, header=("mr", "ref"), **options):
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        csv.writer(file, **options).writerows([header, *table])
    return path


def save_e2e(folder):
    folder.mkdir(parents=True, exist_ok=True)
    write_table(folder / "trainset.csv.gz", rows(NAMES))
    write_table(folder / "devset.csv.gz", rows(["The Punter of Old Cambridge"]))
    test = rows(["Clowns and Other Guests"])
    write_table(folder / "testset_w_refs.csv.gz", test)
    write_table(folder / "testset.csv.gz", [[source] for source in dict(test)], ["MR"])
    return folder
