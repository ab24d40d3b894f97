"""A sentence-embedding model, which lets texts match by their meaning."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.errors import ModelError, import_extra


class SentenceEmbedder:
    """Its vectors have length 1."""

    def __init__(self, name: str) -> None:
        self.name = name

    def embed_documents(self, texts: Sequence[str]) -> Floats:
        vectors = self._model.encode_document(list(texts), normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, np.float64)

    def embed_queries(self, texts: Sequence[str]) -> Floats:
        vectors = self._model.encode_query(list(texts), normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, np.float64)

    @functools.cached_property
    def _model(self) -> Any:
        try:
            return import_extra("sentence_transformers", "search").SentenceTransformer(self.name)
        except (OSError, ValueError) as error:
            raise ModelError(f"The embedding model {self.name} cannot be loaded: {error}", is_fatal=True) from None
