"""Drawing the demo's data."""

import shutil

from aldet.datasets.streets.write import write_streets
from aldet.study.folder import Study


def generate(study: Study) -> None:
    settings, folder = study.settings.generate, study.built("generated")
    if folder.exists():
        shutil.rmtree(folder)  # frames of a larger, earlier set would remain
    write_streets(folder, train=settings.train, val=settings.val, seed=settings.seed)
    if settings.train:
        print(f"Generated {settings.train + settings.val:,} street scenes")
