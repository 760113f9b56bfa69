"""Small synthetic tables, described column by column as name:kind."""

import random

from tests.core.loading import format_csv_lines, load_file, make_scored_rows, write_file

ANIMALS = ("cat", "dog", "fox")


def row_of(index, outcome, score, rng):
    """One value of each kind of column."""
    animal = rng.randrange(3)
    masses = [rng.random() + 0.7 * (other == animal) for other in range(3)]
    shares = [round(mass / sum(masses), 4) for mass in masses]
    amount = round(rng.uniform(50, 900), 2)
    near = round(amount + rng.gauss(0, 40), 2)
    return {
        "id": index + 1,
        "y": outcome,
        "yes": ("No", "Yes")[outcome],
        "y_or_unsure": 2 if index % 9 == 0 else outcome,
        "p": score,
        "q": round(1 - score, 4),
        "logit": round(8 * score - 4, 3),
        "points": int(800 - 400 * score),
        "decile": int(score * 10),
        "cut": int(score > 0.5),
        "cut_yes": ("No", "Yes")[score > 0.5],
        "sure": max(score, round(1 - score, 4)),
        "coin": index % 2,
        "noise": round(rng.random(), 3),
        "age": rng.randint(20, 70),
        "day": f"2024-0{rng.randint(1, 6)}-15",
        "blank": "",
        "animal": ANIMALS[animal],
        "guess": ANIMALS[shares.index(max(shares))],
        "top": max(shares),
        **dict(zip(ANIMALS, shares, strict=True)),
        "amount": amount,
        "near": near,
        "whole": int(amount),
        "near2": round(amount + rng.gauss(0, 60), 2),
        "miss": round(amount - near, 2),
        "under": round(near - 50, 2),
        "over": round(near + 50, 2),
        "volume": round(amount * 90, 1),
        "volume_near": round(near * 90, 1),
        "p2": round(min(0.99, max(0.01, score + rng.gauss(0, 0.1))), 4),
        "p3": round(min(0.99, max(0.01, score + rng.gauss(0, 0.1))), 4),
        "hit": int(outcome == (score > 0.5)),
        "hint": outcome if rng.random() < 0.2 else rng.randrange(2),
        "constant": 600,
        "sign_coin": ("van", "car")[index % 2],
        "animal_code": animal,
        "guess_code": shares.index(max(shares)),
        "whole_near": int(amount + rng.gauss(0, 40)),
    }


SCORED = make_scored_rows(200)
ROWS = [row_of(index, *row, random.Random(index)) for index, row in enumerate(SCORED)]


def table(directory, description, rows=ROWS):
    """`description` gives each column as name:kind."""
    names, kinds = zip(*(column.split(":") for column in description.split(",")), strict=True)
    return write_file(directory, format_csv_lines([names, *([row[kind] for kind in kinds] for row in rows)]))


def columns_file(directory, file="data.csv", **columns):
    return write_file(directory, format_csv_lines([columns, *zip(*columns.values(), strict=True)]), file)


def inferred(result):
    return [str(inference.summary) for inference in result.inferences]


def undone(source, result):
    """The file with the first thing that was inferred about it undone."""
    return load_file(source, **result.inferences[0].undo_action.roles)
