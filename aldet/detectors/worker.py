"""The module that torchrun starts."""

import sys
from pathlib import Path

from aldet.detectors.processes import take_part

take_part(Path(sys.argv[1]), int(sys.argv[2]))
