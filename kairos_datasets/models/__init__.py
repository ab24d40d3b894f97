"""One small interface to chat models that take text, images and sound."""

from kairos_datasets.defaults import Effort
from kairos_datasets.models.account import Account
from kairos_datasets.models.failures import NoAnswer
from kairos_datasets.models.messages import Audio, Image, Prompt, Reply, Video
from kairos_datasets.models.model import Model, ModelLike
from kairos_datasets.models.pool import ModelPool
from kairos_datasets.models.results import Usage, UsedSettings

__all__ = [
    "Account",
    "Audio",
    "Effort",
    "Image",
    "Model",
    "ModelLike",
    "ModelPool",
    "NoAnswer",
    "Prompt",
    "Reply",
    "Usage",
    "UsedSettings",
    "Video",
]
