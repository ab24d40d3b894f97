"""Write the JSON Schemas of the tables and the manifest: python tools/export_schemas.py [FOLDER]"""

import json
import sys
from pathlib import Path

from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.schema import TABLES


def write_schemas(folder: Path) -> None:
    for name, model in {**TABLES, "manifest": Manifest}.items():
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()}
        (folder / f"{name}.json").write_text(json.dumps(schema, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_schemas(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "schemas")
