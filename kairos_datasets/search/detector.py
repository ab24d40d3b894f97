"""An open-vocabulary object detector: OWL-ViT or OWLv2."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.errors import ModelError, import_extra
from kairos_datasets.media.frames.sampling import Pixels
from kairos_datasets.models.weights import weights_id
from kairos_datasets.search.flops import counting_flops


class Detections(NamedTuple):
    boxes: Floats
    """A row for each box: the x and y of its centre, its width and its height, as shares of the picture."""
    confidences: Floats
    """A row for each box and a column for each name."""


class Detector:
    def __init__(self, name: str) -> None:
        self.name = name
        self.flops_per_call = 0
        """Counted during the first call."""

    @functools.cached_property
    def weights(self) -> str:
        return weights_id(self.name)

    def detect(self, picture: Pixels, names: Sequence[str]) -> Detections:
        model, processor = self._loaded
        texts = [f"a photo of {name}" for name in names]
        inputs = processor(text=[texts], images=picture, truncation=True, return_tensors="pt").to(model.device)
        with import_extra("torch", "search").no_grad():
            if self.flops_per_call:
                outputs = model(**inputs)
            else:
                outputs, self.flops_per_call = counting_flops(lambda: model(**inputs))
        (boxes,) = outputs.pred_boxes.cpu().double().numpy()
        (confidences,) = outputs.logits.sigmoid().cpu().double().numpy()
        return Detections(boxes, confidences)

    @functools.cached_property
    def _loaded(self) -> tuple[Any, Any]:
        """The model and its processor."""
        torch = import_extra("torch", "search")
        transformers = import_extra("transformers", "search")
        try:
            if transformers.AutoConfig.from_pretrained(self.name).model_type not in ("owlvit", "owlv2"):
                raise ValueError("it is neither OWL-ViT nor OWLv2")
            model = transformers.AutoModelForZeroShotObjectDetection.from_pretrained(self.name)
            processor = transformers.AutoProcessor.from_pretrained(self.name)
        except (OSError, ValueError) as error:
            raise ModelError(f"The detector {self.name} cannot be loaded: {error}", is_fatal=True) from None
        device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        return model.to(device), processor
