"""An image-text model, SigLIP or CLIP, whose vectors for a picture and a text are close if the two match."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.errors import ModelError, import_extra
from kairos_datasets.media.frames.sampling import Pixels
from kairos_datasets.models.weights import weights_id
from kairos_datasets.search.flops import counting_flops

_MODEL_TYPES = ("siglip", "siglip2", "clip")


class ImageTextEncoder:
    """Its vectors have length 1."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.flops_per_picture = 0
        """Counted during the first call."""

    @functools.cached_property
    def weights(self) -> str:
        return weights_id(self.name)

    def embed_pictures(self, pictures: Sequence[Pixels]) -> Floats:
        model, processor = _load(self.name, self.weights)
        inputs = processor(images=list(pictures), input_data_format="channels_last", return_tensors="pt")
        inputs = inputs.to(device=model.device, dtype=model.dtype)
        with import_extra("torch", "search").no_grad():
            if self.flops_per_picture:
                outputs = model.get_image_features(**inputs)
            else:
                outputs, flops = counting_flops(lambda: model.get_image_features(**inputs))
                self.flops_per_picture = flops // len(pictures)
        return _unit_length(outputs.pooler_output.cpu().double().numpy())

    def embed_text(self, text: str) -> Floats:
        """A text that is too long for the model is embedded in pieces, which are averaged."""
        model, processor = _load(self.name, self.weights)
        # SigLIP was trained on lower-case text that is padded to the full length, and needs both.
        tokens = processor.tokenizer(
            text.lower(),
            padding="max_length",
            max_length=model.config.text_config.max_position_embeddings,
            truncation=True,
            return_overflowing_tokens=True,
            return_tensors="pt",
        )
        with import_extra("torch", "search").no_grad():
            outputs = model.get_text_features(input_ids=tokens["input_ids"].to(model.device))
        pieces = _unit_length(outputs.pooler_output.cpu().double().numpy())
        return _unit_length(pieces.mean(axis=0))


# The last model stays loaded, so that each call of `Video.search` does not load it again.
@functools.lru_cache(maxsize=1)
def _load(name: str, weights: str) -> tuple[Any, Any]:
    """The model and its processor. ``weights`` tells a folder whose files have changed from what it was before."""
    torch = import_extra("torch", "search")
    transformers = import_extra("transformers", "search")
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    # A CPU with matrix units is several times as fast in bfloat16, and other CPUs are slower in it.
    prefers_bfloat16 = not accelerator and torch.cpu.get_capabilities().get("amx_bf16")
    try:
        if transformers.AutoConfig.from_pretrained(name).model_type not in _MODEL_TYPES:
            raise ValueError("it is neither SigLIP nor CLIP")
        model = transformers.AutoModel.from_pretrained(name, dtype="bfloat16" if prefers_bfloat16 else "float32")
        processor = transformers.AutoProcessor.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise ModelError(f"The image-text model {name} cannot be loaded: {error}", is_fatal=True) from None
    return model.to(accelerator or "cpu"), processor


def _unit_length(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
