"""Making the splits. No later step reads the raw labels."""

from aldet.datasets.splits import make_splits
from aldet.records.files import save
from aldet.study.folder import Study


def prepare(study: Study) -> None:
    data = study.settings.data
    splits = make_splits(study.data, data.classes, study.settings.split, data.label_paths)
    save(study.built("manifest.json"), splits.manifest)
    for name, labels in splits.labels.items():
        labels.save(study.labels_file(name))
        print(f"{name:>5}: {len(labels.ids):,} images, {len(labels.boxes):,} boxes")
    if splits.manifest.unlabelled:
        print(f"Unused: {len(splits.manifest.unlabelled):,} images without public labels")
    for line in splits.notes.lines():
        print(line)
