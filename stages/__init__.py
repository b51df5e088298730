"""One module for each stage of dvc.yaml, run as `python -m stages.NAME`."""

import sys
from importlib import import_module
from pathlib import Path

# Python would import any file of the study's folder, and DVC would not see that file change.
if sys.argv[0] == "-m" and Path(sys.path[0]) == Path.cwd():
    if not Path("aldet-version").is_file():
        import_module("aldet")  # in aldet's own checkout, the library beside this package
    del sys.path[0]
