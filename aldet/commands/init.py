"""`aldet init`: a study of its own, with its own copy of the library."""

import shutil
import subprocess
from pathlib import Path

from aldet.commands.experiments import git
from aldet.records.errors import AldetError
from aldet.study.preset import preset_text

LIBRARY = Path(__file__).parents[1]
PACKAGED = "_study"  # where a wheel keeps the files below: see pyproject.toml
FILES = [
    *("dvc.yaml", "requirements.txt", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore"),
    *(
        "plugins.py",
        "stages",
        "plots/templates",
        "weights/coco",
        "weights/hub",
        "weights/imagenet",
        "weights/none",
    ),
]
README = """# An aldet study

    dvc repro                          # run it: the demo at first, on generated scenes
    aldet preset custom --data PATH    # or on your own labels
    aldet grid random recommended && aldet compare

Every setting is in `params.yaml`. The stages and the `aldet` command use the library in
`aldet/`, so you can change it, and upgrading the package changes nothing here.
`requirements.txt` has the versions that it was tested with.
"""


def init(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise AldetError(f"{folder} is not empty. Give a new folder.")
    if not shutil.which("git"):
        raise AldetError("DVC's experiments need git. Install it.")
    source = LIBRARY / PACKAGED if (LIBRARY / PACKAGED).is_dir() else LIBRARY.parent
    ignore = shutil.ignore_patterns("__pycache__", PACKAGED)
    shutil.copytree(LIBRARY, folder / "aldet", ignore=ignore)
    for name in FILES:
        (folder / name).parent.mkdir(exist_ok=True)
        if (source / name).is_dir():
            shutil.copytree(source / name, folder / name, ignore=ignore)
        else:
            shutil.copyfile(source / name, folder / name)
    (folder / "params.yaml").write_text(preset_text("demo"), "utf-8")
    (folder / "README.md").write_text(README)
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    known = subprocess.run(["git", "var", "GIT_AUTHOR_IDENT"], cwd=folder, capture_output=True)
    author = ["-c", "user.name=aldet", "-c", "user.email=aldet@localhost"] * bool(known.returncode)
    git(folder, *author, "commit", "--quiet", "--message", "Start the study")
