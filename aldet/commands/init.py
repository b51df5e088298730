"""`aldet init` and `aldet upgrade`: the files of a study, which runs on the installed library."""

import shutil
import subprocess
from pathlib import Path

from aldet.commands.experiments import git
from aldet.records.errors import AldetError, first_few
from aldet.records.files import replacing
from aldet.runtime.digests import LIBRARY
from aldet.study.pin import PIN, PLUGIN_FILE, holds_library, is_study, running_version
from aldet.study.preset import preset_text

PACKAGED = LIBRARY / "_study"  # where a wheel keeps the files below: see pyproject.toml
SOURCE = PACKAGED if PACKAGED.is_dir() else LIBRARY.parent
# An upgrade replaces the first kind. The second is the user's to edit, once it is written.
PIPELINE = ["dvc.yaml", "requirements.txt", "stages/*.py", "plots/templates/*.json"]
WRITTEN_ONCE = [PLUGIN_FILE, ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore"]
WRITTEN_ONCE += [f"weights/{name}" for name in ("coco", "hub", "imagenet", "none")]
README = """# An aldet study

    dvc repro                          # run it: the demo at first, on generated scenes
    aldet preset custom --data PATH    # or on your own labels
    aldet grid random recommended && aldet compare

Every setting is in `params.yaml`. Your own strategies and detectors go in `plugins.py`.

The study runs only with the aldet that `aldet-version` names. After installing another, run
`aldet upgrade`. `requirements.txt` has the versions of other packages that it was tested with.
"""
OWN_LIBRARY = """This study holds its own copy of the library, in aldet/. To upgrade it:
  1. Commit your work.
  2. If you added strategies to aldet/, move them to a new file, plugins.py.
  3. git rm -r aldet
  4. aldet upgrade"""


def init(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise AldetError(f"{folder} is not empty. Give a new folder.")
    if not shutil.which("git"):
        raise AldetError("DVC's experiments need git. Install it.")
    lay_out(folder)
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    unknown = subprocess.run(["git", "var", "GIT_AUTHOR_IDENT"], cwd=folder, capture_output=True)
    author = ["-c", "user.name=aldet", "-c", "user.email=aldet@localhost"]
    commit = ["commit", "--quiet", "--message", "Start the study"]
    git(folder, *(author if unknown.returncode else []), *commit)


def lay_out(folder: Path) -> None:
    own = {"params.yaml": preset_text("demo"), "README.md": README}
    _write(folder, _pipeline() | _copies(WRITTEN_ONCE) | own)


def upgrade(root: Path) -> list[str]:
    """Pin the running aldet and take up its pipeline. The names of the files that changed."""
    if not is_study(root):
        raise AldetError("There is no study here. Change to the study's folder.")
    if holds_library(root) and not (root / PIN).is_file():
        if (root / "aldet").samefile(LIBRARY):
            raise AldetError("This study runs the library in its aldet/ folder, and has no pin.")
        raise AldetError(OWN_LIBRARY)
    files = {name: text for name, text in _pipeline().items() if _read(root / name) != text}
    replaced = [name for name in files if name != PIN and (root / name).exists()]
    if replaced and (edited := git(root, "status", "--short", "--ignored", "--", *replaced)):
        raise AldetError(
            f"The upgrade replaces these files. Commit them first:{first_few(edited.splitlines())}"
        )
    for name, text in _copies(WRITTEN_ONCE).items():
        if (present := _read(root / name)) is None:
            files[name] = text
        elif name.endswith("ignore") and (new := _new_patterns(text, present)):
            files[name] = f"{present.rstrip()}\n\n{new}"
    _write(root, files)
    return sorted(files)


def _pipeline() -> dict[str, str]:
    """The pin comes last, so that an upgrade that was cut short is still refused."""
    files = _copies(PIPELINE)
    files["dvc.yaml"] = files["dvc.yaml"].replace("deps: [aldet,", f"deps: [{PIN},")
    return files | {PIN: f"{running_version()}\n"}


def _copies(patterns: list[str]) -> dict[str, str]:
    files = [file for pattern in patterns for file in sorted(SOURCE.glob(pattern))]
    return {file.relative_to(SOURCE).as_posix(): file.read_text("utf-8") for file in files}


def _new_patterns(ours: str, theirs: str) -> str:
    patterns = [line for line in ours.splitlines() if line and not line.startswith("#")]
    return "".join(f"{line}\n" for line in patterns if line not in theirs.splitlines())


def _read(file: Path) -> str | None:
    return file.read_text("utf-8") if file.is_file() else None


def _write(root: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        with replacing(root / name) as scratch:
            scratch.write_text(text, "utf-8")
