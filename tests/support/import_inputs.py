"""Small inputs for the importers, and short ways to look at what they gave."""

from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from helpers import rows

INPUTS = Path(__file__).parents[1] / "data" / "importing"


def parquet(name, table):
    pq.write_table(pa.Table.from_pylist(table), name)
    return name


def timed(table, corpus="kairos"):
    return [(row["start"], row["end"], row["text"]) for row in rows(table, corpus)]


def evidence(question):
    return question["evidence"] and [(span["start"], span["end"]) for span in question["evidence"]]


def labels(row):
    """A row's labels by name. Those of a list are a list."""
    values = defaultdict(list)
    for label in row["labels"]:
        values[label["name"]].append(label["value"])
    return {name: texts if len(texts) > 1 else texts[0] for name, texts in values.items()}


def fields(table, *names):
    return [tuple(row[name] for name in names) for row in rows(table)]
