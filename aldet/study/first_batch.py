"""Choosing the first batch: the last step before training starts."""

from aldet.acquisition.strategies import find_strategy
from aldet.records.errors import AldetError, suggest
from aldet.records.files import save
from aldet.study.folder import ModelOverrides, Study
from aldet.study.score import score
from aldet.study.select import select


def first_batch(study: Study) -> None:
    settings = study.settings
    check_against_data(study)
    strategy = find_strategy(settings.utility, settings.aggregation)
    given, needed = settings.model.model_dump(), strategy.model_settings(settings.model)
    changes = {key: value for key, value in needed.model_dump().items() if value != given.get(key)}
    save(study.built("design.json"), ModelOverrides(changes))
    score(study, 0)
    select(study, 0)


def check_against_data(study: Study) -> None:
    """The settings that only the prepared splits can prove wrong."""
    settings, manifest = study.settings, study.manifest
    for name in settings.evaluate.skip_classes:
        if name not in manifest.classes:
            raise AldetError(
                f"evaluate.skip_classes lists {name!r}, which the data does not have. "
                + suggest(name, manifest.classes)
            )
    if set(settings.evaluate.skip_classes) == set(manifest.classes):
        raise AldetError("evaluate.skip_classes lists every class. Leave at least one.")
    if not manifest.val and (settings.stop.target_ap50 or settings.evaluate.split == "val"):
        raise AldetError(
            "stop.target_ap50 and `evaluate.split: val` need a validation split, and there is "
            "none. Add one to the data, or set them to null and test."
        )
