"""Linked folders within the data. DVC does not look inside them, so each gets its own stage."""

import os
from pathlib import Path

from aldet.datasets.locate import walk
from aldet.datasets.pixels import file_digest
from aldet.records.files import save
from aldet.runtime.digests import digest
from aldet.study.folder import Study


def linked_folders(data: Path) -> dict[str, str]:
    """The `data.linked` setting that this data needs."""
    found, watched = [], [data.resolve()]
    for parent, folders, _ in os.walk(data, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for link in [path for name in folders if (path := Path(parent, name)).is_symlink()]:
            target = link.resolve()
            if watched[0].is_relative_to(target) or any(map(target.is_relative_to, watched)):
                folders.remove(link.name)
            else:
                watched.append(target)
                found.append(link.relative_to(data).as_posix())
    return {f"link{number}": path for number, path in enumerate(found, 1)}


def linked(study: Study, name: str) -> None:
    """Write a digest of the folder, so that `prepare` runs again when it changes."""
    folder = study.data / study.settings.data.linked[name]
    files = sorted(filter(Path.is_file, walk(folder)))
    listing = (f"{file_digest(file)} {file.relative_to(folder)}" for file in files)
    save(study.built(f"checked/{name}.json"), {"digest": digest(*map(os.fsencode, listing))})
