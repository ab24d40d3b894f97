"""The method of ``Corpus`` that exports."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from kairos_datasets.api.base import Base
from kairos_datasets.corpus.naming import CorpusName

if TYPE_CHECKING:
    from kairos_datasets.export.output import Export


class WithExport(Base):
    def export(self, format: str, destination: CorpusName, name: str | None = None, **options: Any) -> Export:
        """Write the selection in one of the formats of ``kairos export``, with that command's options."""
        from kairos_datasets.api.corpus import _opened
        from kairos_datasets.export.exporting import export

        if "against" in options:
            others = [options["against"]] if isinstance(options["against"], str | Path | Base) else options["against"]
            options["against"] = [_opened(other)._selection for other in others]  # type: ignore[arg-type]

        return export(self._selection.held(), self._resolver, format, Path(destination).expanduser(), name, **options)
