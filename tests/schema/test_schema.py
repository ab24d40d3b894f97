import json
import runpy
from pathlib import Path

import jsonschema
import pytest

from helpers import rows
from kairos_datasets import InvalidInput, open_corpus
from kairos_datasets.schema import DOMAINS, TABLES

ROOT = Path(__file__).parents[2]


def test_taxonomy_has_the_papers_size():
    categories = [category for domain in DOMAINS for category in domain.categories]
    assert (len(DOMAINS), len(categories), len({name for c in categories for name in c.scenarios})) == (12, 35, 202)


def test_taxonomy_equals_the_reference(real):
    if not (path := real.parent / "reference" / "taxonomy.json").exists():
        pytest.skip("No reference taxonomy")
    ours = [domain.model_dump(mode="json", exclude={"categories": {"__all__": {"domain"}}}) for domain in DOMAINS]
    theirs = json.loads(path.read_text("utf-8"))
    for domain in theirs:
        domain["categories"] = [{"name_is_provisional": False} | category for category in domain["categories"]]
    assert ours == theirs


@pytest.mark.parametrize("name", ["E", "e", "arts", "ARTS", "Arts & Crafts", " arts and crafts "])
def test_a_domain_has_many_spellings(sample, name):
    assert {video.domain for video in open_corpus(sample).select(domain=name)} == {"arts"}


def test_a_wrong_name_lists_the_choices(sample):
    with pytest.raises(
        InvalidInput, match=r"Did you mean 'sports'\? Choose from: sports, gaming, .*computer, unlabeled"
    ):
        open_corpus(sample).select(domain="sport")


@pytest.mark.parametrize("table", TABLES)
def test_every_column_is_described(table):
    schema = TABLES[table].model_json_schema()
    records = [schema, *schema.get("$defs", {}).values()]
    columns = [column for record in records for column in record["properties"].values()]
    assert [column for column in columns if not column.get("description")] == []


def test_json_schemas_are_current(tmp_path):
    def schemas_in(folder):
        return {path.name: json.loads(path.read_bytes()) for path in folder.glob("*.json")}

    tool = runpy.run_path(ROOT / "tools" / "export_schemas.py")
    tool["write_schemas"](tmp_path)
    assert schemas_in(tmp_path) == schemas_in(ROOT / "schemas"), "Run tools/export_schemas.py"


@pytest.mark.parametrize("table", TABLES)
def test_stored_rows_meet_their_json_schema_and_record(sample, table):
    validator = jsonschema.Draft202012Validator(json.loads((ROOT / "schemas" / f"{table}.json").read_bytes()))
    for row in rows(table, sample)[:40]:
        validator.validate(row)
        assert TABLES[table].model_validate(row).model_dump() == row
