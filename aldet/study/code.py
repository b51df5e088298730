"""The code that each stage runs, as a file for DVC to watch.

A list kept by hand in dvc.yaml would miss a user's new module. Naming every module there would
also double the lock file, which DVC rewrites after each stage.
"""

import ast
from functools import cache
from pathlib import Path

from aldet.records.files import replacing, save
from aldet.runtime.digests import code_digest, digest
from aldet.study.folder import Study


def code(study: Study) -> None:
    with replacing(study.built("code")) as folder:
        for stage in sorted((study.root / "stages").glob("[a-z]*.py")):
            files = sorted(imported(study.root, f"stages.{stage.stem}"))
            digests = {file: digest((study.root / file).read_text("utf-8")) for file in files}
            save(folder / f"{stage.stem}.json", {"modules": digests})
        save(folder / "fingerprint.json", {"code": code_digest(["."])})


def imported(root: Path, module: str) -> set[str]:
    """The project's files that a module reaches, through imports inside functions too."""
    files, waiting = set(), [module]
    while waiting:
        name = waiting.pop()
        waiting += filter(None, [name.rpartition(".")[0]])
        for file in (f"{name.replace('.', '/')}{end}" for end in (".py", "/__init__.py")):
            if file not in files and (root / file).is_file():
                files.add(file)
                waiting += _names(file, (root / file).read_text("utf-8"))
    return files


@cache
def _names(file: str, source: str) -> list[str]:
    """All that may be a module: in `from a import b`, b may be one."""
    names = []
    for node in ast.walk(ast.parse(source, file)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = file.split("/")[: -node.level] if node.level else []
            base = [*package, *filter(None, [node.module])]
            names += [".".join([*base, alias.name]) for alias in node.names]
    return names
