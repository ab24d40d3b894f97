"""The card of a published corpus: the local card with features, statistics, provenance and terms."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import yaml

from kairos_datasets.corpus.card import own_text, render_card, split_card
from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.corpus.read.reader import CARD_NAME, CorpusReader
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.remote.locations import HubRemote, Remote
from kairos_datasets.errors import InvalidInput
from kairos_datasets.schema.arrow import arrow_schema
from kairos_datasets.schema.records import TABLES
from kairos_datasets.stats.compute import compute_stats

_GENERATED_KEYS = ("configs", "dataset_info")
_LICENSE_ID = re.compile(r"[a-z0-9][a-z0-9.+_-]*")


def kept_header(published_card: str, remote: Remote, license: str | None) -> dict[str, Any]:
    """The licence, and what the owner set in the published card, such as gating."""
    if license is not None:
        license = license.strip().lower()
        if not _LICENSE_ID.fullmatch(license):
            raise InvalidInput(f"The licence {license!r} must be an identifier, such as cc-by-4.0, mit or other.")
    header_text, _ = split_card(published_card)
    try:
        header = yaml.safe_load(header_text) or {}
        kept = {key: value for key, value in header.items() if key not in _GENERATED_KEYS}
    except yaml.YAMLError, AttributeError:
        raise InvalidInput(
            f"The header of {remote.location}/{CARD_NAME} is not valid YAML. Correct or delete it."
        ) from None
    if license:
        kept["license"] = license
    return kept


def full_card(
    reader: CorpusReader, manifest: Manifest, published_card: str, remote: Remote, header: Mapping[str, Any]
) -> str:
    selection = Selection(reader)
    makers = Counter((entry.part, entry.made_by) for video in selection.records() for entry in video.layers)
    local_card = (reader.path / CARD_NAME).read_text("utf-8", "replace")
    card_with_own_text = local_card if own_text(local_card).strip() else published_card
    return render_card(
        manifest,
        card_with_own_text,
        template="published.md.jinja",
        header=header,
        features=_features(),
        stats=compute_stats(selection),
        makers=sorted(makers.items()),
        address=remote.repo if isinstance(remote, HubRemote) else "PATH",
        license=header.get("license"),
    )


def _features() -> dict[str, Any]:
    """The columns of each table, as a card's header lists them."""
    import datasets
    from huggingface_hub import DatasetCardData

    infos = datasets.info.DatasetInfosDict()
    for table in TABLES:
        infos[table] = datasets.DatasetInfo(features=datasets.Features.from_arrow_schema(arrow_schema(table)))
    header = DatasetCardData()
    infos.to_dataset_card_data(header)
    return {info["config_name"]: info["features"] for info in header["dataset_info"]}
