"""The one place that imports Ultralytics, which reads its switches while it is imported."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch  # noqa: F401  (first, or Ultralytics would limit it to one thread)
from PIL import Image as Pillow

from aldet.records.errors import AldetError

_SETTINGS_FOLDER = tempfile.TemporaryDirectory()  # the user's settings are not read or written
SWITCHES = {
    "YOLO_CONFIG_DIR": _SETTINGS_FOLDER.name,
    "YOLO_OFFLINE": "true",  # no telemetry, and no check for updates or for a connection
    "YOLO_AUTOINSTALL": "false",
    "YOLO_VERBOSE": "false",
    "ULTRALYTICS_SAFE_LOAD": "true",  # a .pt or a .yaml may name layers, and no other code
}


@contextmanager
def _switched() -> Iterator[None]:
    """The import changes the environment, NumPy's printing and Pillow. All are put back."""
    environment, pillow_open = dict(os.environ), Pillow.open
    os.environ.update(SWITCHES)
    try:
        with np.printoptions():
            yield
    except ImportError as error:
        raise AldetError(
            f"Ultralytics cannot be imported ({error}). On Debian or Ubuntu, its OpenCV needs "
            "`apt-get install libgl1 libglib2.0-0`."
        ) from error
    finally:
        os.environ.clear()
        os.environ.update(environment)
        Pillow.open = pillow_open


with _switched():
    from ultralytics.models.yolo.detect import DetectionTrainer
    from ultralytics.nn.modules import Detect, v10Detect
    from ultralytics.nn.tasks import DetectionModel, load_checkpoint, yaml_model_load
    from ultralytics.utils import SETTINGS, downloads

# A program that imported Ultralytics before us has the user's own file.
if SETTINGS.file.is_relative_to(_SETTINGS_FOLDER.name):
    SETTINGS.update({key: False for key, value in SETTINGS.items() if value is True})

__all__ = [
    "Detect",
    "DetectionModel",
    "DetectionTrainer",
    "downloads",
    "load_checkpoint",
    "v10Detect",
    "yaml_model_load",
]
