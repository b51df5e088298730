"""`aldet repair`: DVC rewrites two files in place, so a kill or a full disk can cut them off."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from dvc.schema import COMPILED_LOCKFILE_SCHEMA
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from voluptuous import Invalid

from aldet.records.errors import AldetError
from aldet.records.files import back_up
from aldet.study.folder import Study


def repair(root: Path) -> None:
    """Neither holds a result: DVC's run cache restores every finished stage."""
    readers: dict[Path, Callable[[str], object]] = {
        root / "dvc.lock": lambda text: COMPILED_LOCKFILE_SCHEMA(YAML(typ="safe").load(text)),
        root / ".dvc/tmp/rwlock": json.loads,
    }
    with Study.open(root).locked():
        for file in filter(Path.is_file, readers):
            if re.search(rb"^(<{7}|={7}|>{7})", file.read_bytes(), re.MULTILINE):
                raise AldetError(
                    f"{file.name} has a merge conflict. Take one side, as with "
                    f"`git checkout --ours {file.name}`, and `dvc repro` brings it up to date."
                )
            try:
                readers[file](file.read_text("utf-8"))
            except ValueError, YAMLError, Invalid:
                kept = back_up(file).name
                file.unlink()
                print(f"Moved the damaged {file.name} to {kept}. DVC will write it again.")
