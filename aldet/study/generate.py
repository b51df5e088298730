"""Drawing the demo's data."""

from aldet.datasets.streets.write import write_streets
from aldet.records.files import replacing
from aldet.study.folder import Study


def generate(study: Study) -> None:
    settings = study.settings.generate
    with replacing(study.built("generated")) as folder:
        write_streets(folder, train=settings.train, val=settings.val, seed=settings.seed)
    if settings.train:
        print(f"Generated {settings.train + settings.val:,} street scenes")
