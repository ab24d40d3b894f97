"""``activitynet``: ActivityNet Captions, and the datasets that share its layout, such as YouCook2 and TACoS."""

import dataclasses
from collections.abc import Sequence

from kairos_datasets.importers.formats import captions
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Fields
from kairos_datasets.importers.run import ImportRun

# This layout's names for two fields of ``captions``, which --key takes too.
_OWN_NAMES = {"timestamps": "span", "sentences": "text"}
FIELDS = Fields({**dict.fromkeys(_OWN_NAMES, ""), **captions.FIELDS.aliases})


def read(run: ImportRun, paths: Sequence[File]) -> None:
    mapped = {_OWN_NAMES.get(name, name): key for name, key in run.options.keys.items()}
    fields = dataclasses.replace(captions.FIELDS, mapped=mapped)
    captions.read_files(run, run.find_files(paths, [".json"]), fields)
