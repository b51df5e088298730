"""Refusing what cannot work, before anything has been computed."""

import json
from pathlib import Path

from aldet.acquisition.strategies import find_strategy
from aldet.datasets.recognise import recognise
from aldet.records.errors import AldetError
from aldet.records.files import save
from aldet.round.checks import check_selection, check_training, check_weights
from aldet.study.folder import BUILD, GENERATED, OWN, Study, original
from aldet.study.linked import linked_folders

NAMED_WEIGHTS = ("coco", "hub", "imagenet", "none")


def check(study: Study) -> None:
    check_strategy(study)
    _link_weights(study)
    check_paths(study)
    strategy = find_strategy(study.settings.utility, study.settings.aggregation)
    check_weights(strategy, study.settings.model, study.root / "weights")
    # The same bytes each time, so that a changed setting reruns only the stages that read it.
    save(study.built("checked/settings.json"), {})


def check_strategy(study: Study) -> None:
    settings = study.settings
    strategy = find_strategy(settings.utility, settings.aggregation)
    check_selection(settings.selection)
    check_training(strategy, settings.model, settings.train, settings.score)


def check_paths(study: Study) -> None:
    settings = study.settings
    if Path(settings.data.path) != GENERATED:
        _check_data(study)
    elif not settings.generate.train:
        raise AldetError("data.path is the generated scenes, so generate.train must be above 0.")
    weights = settings.model.weights
    if weights not in NAMED_WEIGHTS and not (study.root / "weights" / weights).exists():
        raise AldetError(
            f"model.weights is {weights!r}, which is neither {', '.join(NAMED_WEIGHTS)} nor a "
            "file or folder. Give an absolute path, or put the file in weights/ and give its name."
        )


def refuse_built(root: Path, data: Path) -> None:
    for name in (BUILD, OWN):
        if data.resolve().is_relative_to((root / name).resolve()):
            raise AldetError(
                f"{data} lies in {name}/, where runs delete files. Copy the data to data/."
            )


def _check_data(study: Study) -> None:
    data = study.settings.data
    if Path(data.path) == Path("data/generated") and study.settings.generate.train:
        raise AldetError(
            f"The generated scenes now lie in {GENERATED}. In params.yaml, set data.path to "
            f"{GENERATED}; or, if data/generated is your own data, generate.train to 0."
        )
    refuse_built(study.root, study.data)
    if not study.data.is_dir():
        raise AldetError(
            f"The data folder {study.data} does not exist. Give its full path with "
            "`aldet preset NAME --data PATH`, or as data.path in params.yaml."
        )
    for path in data.label_paths:
        recognise(study.data / path)
    needed, listed = linked_folders(study.data), set(data.linked.values())
    if not listed >= set(needed.values()) or not all((study.data / f).is_dir() for f in listed):
        raise AldetError(
            "DVC sees changes in a linked folder only if data.linked lists it. Under `data` in "
            f"params.yaml, write\n  linked: {json.dumps(needed, ensure_ascii=False)}"
        )


def _link_weights(study: Study) -> None:
    """DVC's copy for a queued or temporary experiment lacks the files that git ignores."""
    name = Path("weights", study.settings.model.weights)
    here, there = study.root / name, original(study.root) / name
    if not here.exists() and there.exists():
        here.parent.mkdir(parents=True, exist_ok=True)
        here.symlink_to(there)
