"""One small interface to chat models that take text, images and sound."""

from kairos_datasets.models.messages import Audio, Image, Prompt, Reply, Video
from kairos_datasets.models.model import Model

__all__ = ["Audio", "Image", "Model", "Prompt", "Reply", "Video"]
