"""The method of ``Corpus`` that annotates."""

from typing import TYPE_CHECKING, Any

from kairos_datasets.api.base import Base

if TYPE_CHECKING:
    pass


class WithAnnotate(Base):
    def annotate(self, **options: Any) -> Any:
        """Add the layers that the selected videos lack. The options are those of ``kairos annotate``."""
        from kairos_datasets.api.annotating import annotate_selection

        return annotate_selection(self, **options)  # type: ignore[arg-type]
