"""Making the splits. No later step reads the raw labels."""

from pathlib import Path

from aldet.datasets.splits import AUTO, make_splits
from aldet.records.files import replacing, save
from aldet.records.images import Split
from aldet.study.folder import GENERATED, Study


def prepare(study: Study) -> None:
    data, settings = study.settings.data, study.settings.split
    if Path(data.path) == GENERATED and settings.group == AUTO:  # each scene is drawn by itself
        settings = settings.model_copy(update={"group": None})
    splits = make_splits(study.data, data.classes, settings, data.label_paths)
    save(study.built("manifest.json"), splits.manifest)
    with replacing(study.built("images")) as images, replacing(study.built("labels")) as tables:
        for name, labels in splits.labels.items():
            save(images / f"{name}.json", Split(labels.class_names, getattr(splits.manifest, name)))
            labels.save(tables / f"{name}.npz")
    for name, labels in splits.labels.items():
        print(f"{name:>5}: {len(labels.ids):,} images, {len(labels.boxes):,} boxes")
    if splits.manifest.unlabelled:
        print(f"Unused: {len(splits.manifest.unlabelled):,} images without public labels")
    for line in splits.notes.lines():
        print(line)
