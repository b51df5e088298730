"""`aldet repair`: DVC rewrites two files in place, so a kill or a full disk can cut them off."""

import json
from collections.abc import Callable
from pathlib import Path

from dvc.schema import COMPILED_LOCKFILE_SCHEMA
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from voluptuous import Invalid

from aldet.study.folder import Study


def repair(root: Path) -> None:
    """Neither holds a result: DVC's run cache restores every finished stage."""
    readers: dict[str, Callable[[str], object]] = {
        "dvc.lock": lambda text: COMPILED_LOCKFILE_SCHEMA(YAML(typ="safe").load(text)),
        ".dvc/tmp/rwlock": json.loads,
    }
    with Study.open(root).locked():
        for name, read in readers.items():
            try:
                read((root / name).read_text("utf-8"))
            except FileNotFoundError:
                pass
            except (ValueError, YAMLError, Invalid):
                (root / name).unlink()
                print(f"Removed {name}, which was damaged. DVC will write it again.")
