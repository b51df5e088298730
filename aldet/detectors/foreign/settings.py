"""The keys of the model section that name another library's detector."""

import os
from pathlib import Path

from pydantic import Field

from aldet.records.sections import ImageSize, ModelSettings

MOST_DETECTIONS = 300  # in an image, unless the labelled images are more crowded


class ForeignSettings(ModelSettings):
    weights: str = Field("hub", min_length=1, description="hub, none (random), a file or a folder")
    name: str
    image_size: ImageSize | None = Field(None, description="null is the model's own")
    class_map: dict[str, str] = Field({}, description="the model's class: your class")


def absolute(name: str) -> Path:
    """Queued experiments run in another folder. A link keeps its own name."""
    return Path(os.path.abspath(Path(name).expanduser()))  # noqa: PTH100
