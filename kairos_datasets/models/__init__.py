"""One small interface to chat models that take text, images and sound."""

from kairos_datasets.models.account import Account
from kairos_datasets.models.failures import NoAnswer
from kairos_datasets.models.messages import Audio, Image, Prompt, Reply, Video
from kairos_datasets.models.model import Model

__all__ = ["Account", "Audio", "Image", "Model", "NoAnswer", "Prompt", "Reply", "Video"]
