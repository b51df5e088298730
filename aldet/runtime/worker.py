"""The module that torchrun starts."""

import sys
from pathlib import Path

from aldet.runtime.processes import run_worker

run_worker(Path(sys.argv[1]), int(sys.argv[2]))
