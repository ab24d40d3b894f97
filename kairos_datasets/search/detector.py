"""An open-vocabulary detector: OWL-ViT or OWLv2."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.errors import ModelError, import_extra
from kairos_datasets.media.frames.sampling import Pixels
from kairos_datasets.models.weights import weights_id

DEFAULT_DETECTOR = "google/owlvit-base-patch32"


class Boxes(NamedTuple):
    places: Floats
    """For each box its centre's x and y, its width and its height, as shares of the picture."""
    confidences: Floats
    """For each box and name."""


class Detector:
    def __init__(self, name: str) -> None:
        self.name = name
        self.flops_a_call = 0
        """Known after the first call."""

    @functools.cached_property
    def weights(self) -> str:
        return weights_id(self.name)

    @functools.cached_property
    def _loaded(self) -> tuple[Any, Any, Any]:
        torch, transformers = import_extra("torch", "search"), import_extra("transformers", "search")
        try:
            if transformers.AutoConfig.from_pretrained(self.name).model_type not in ("owlvit", "owlv2"):
                raise ValueError("it is neither OWL-ViT nor OWLv2")
            model = transformers.AutoModelForZeroShotObjectDetection.from_pretrained(self.name)
            processor = transformers.AutoProcessor.from_pretrained(self.name)
        except (OSError, ValueError) as error:
            raise ModelError(f"The detector {self.name} cannot be loaded: {error}", is_fatal=True) from None
        return torch, model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu"), processor

    def __call__(self, picture: Pixels, names: Sequence[str]) -> Boxes:
        torch, model, processor = self._loaded
        texts = [[f"a photo of {name}" for name in names]]
        inputs = processor(text=texts, images=picture, truncation=True, return_tensors="pt").to(model.device)
        counter = (
            None
            if self.flops_a_call
            else import_extra("torch.utils.flop_counter", "search").FlopCounterMode(display=False)
        )
        with torch.no_grad(), counter or contextlib.nullcontext():
            found = model(**inputs)
        self.flops_a_call = counter.get_total_flops() if counter else self.flops_a_call
        return Boxes(*(values[0].double().cpu().numpy() for values in (found.pred_boxes, found.logits.sigmoid())))
