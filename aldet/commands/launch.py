"""The installed `aldet` command."""

import runpy
import sys
from pathlib import Path


def main() -> None:
    """Inside a study, use its own library, as its stages do: it may have new utilities."""
    here = Path.cwd()
    if (here / "dvc.yaml").is_file() and (here / "aldet" / "__main__.py").is_file():
        sys.path.insert(0, str(here))
        for name in [name for name in sys.modules if name.partition(".")[0] == "aldet"]:
            del sys.modules[name]
    runpy.run_module("aldet", run_name="__main__")
