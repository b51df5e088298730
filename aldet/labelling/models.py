"""Getting the model that `select`, `score` and `predict` use: opened, downloaded or trained."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from aldet.acquisition.strategies import Strategy
from aldet.datasets.classes import match_classes
from aldet.datasets.raw import Notes
from aldet.detectors.families import FAMILIES, find_family, model_section
from aldet.detectors.fewshot.settings import FewShotSettings
from aldet.detectors.model import Model, detector_for
from aldet.detectors.sizing import DataProfile
from aldet.detectors.synonyms import known_classes
from aldet.labelling.labelled import TrainingSet
from aldet.records.errors import AldetError, first_few
from aldet.records.images import ImageSet
from aldet.records.sections import ModelSettings, ScoreSettings, TrainSettings
from aldet.round.checks import check_model, check_training, check_weights, usable_families
from aldet.round.model_classes import ModelClasses
from aldet.runtime.scratch import Scratch
from aldet.study.settings import Settings, load_settings
from aldet.training.job import TrainingJob

# A model without labels gives only embeddings. For those, small inputs and coarse maps will do.
FOR_EMBEDDINGS = {"image_size": [224, 224], "strides": [16, 32]}


@dataclass(frozen=True)
class ModelChoice:
    """What the user said about the model."""

    model: str | None  # to use as it is
    detector: str | None  # to train
    params: Path | None
    class_map: Mapping[str, str]
    seed: int

    def __post_init__(self) -> None:
        if self.model and self.detector:
            raise AldetError("Give --model to use one as it is, or --detector to train one.")
        if not 0 <= self.seed < 2**32:
            raise AldetError(f"The seed is {self.seed}. Give one from 0 to {2**32 - 1}.")

    @cached_property
    def settings(self) -> Settings | None:
        return load_settings(self.params) if self.params else None

    @property
    def score(self) -> ScoreSettings:
        return self.settings.score if self.settings else ScoreSettings()

    @property
    def selection(self) -> str:
        return self.settings.selection if self.settings else "top_k"

    @property
    def weights(self) -> Path:
        """The folder of the file that model.weights may name."""
        return (self.params or Path()).parent / "weights"

    @property
    def pretrained(self) -> str | None:
        """The detector that serves before there are labels: the default detector's prior."""
        usual = FewShotSettings.model_fields["prior"].default
        name: str | None = getattr(self.settings.model, "prior", usual) if self.settings else usual
        return name

    def scratch(self, work: Path) -> Scratch:
        return Scratch(work, self.settings.train.processes if self.settings else 1)


def get_model(
    choice: ModelChoice,
    strategy: Strategy,
    labelled: TrainingSet,
    pool: ImageSet,
    declared: list[str],
    notes: Notes,
    work: Path,
    whole_pool: bool = True,
) -> tuple[Model, ModelClasses]:
    """A model that the strategy can use, and how its classes match the `declared` ones.

    `whole_pool` says whether it will be run on all of the pool, for the estimate of the time.
    """
    match_classes([], declared, choice.class_map)  # refuses a wrong mapping before any download
    if choice.model:
        model = _as_it_is(choice.model, choice, strategy)
        classes = ModelClasses.of(model.classes, declared, choice.class_map, notes)
        unknown = [name for name in classes.names if name not in classes.known]
        listed = ", ".join(unknown[:10])
        notes.assumed[f"classes are unknown to the model, and get no boxes: {listed}"] += len(
            unknown
        )
        return model, classes
    model = _trained(choice, strategy, labelled, pool, whole_pool, choice.scratch(work))
    boxes = f"{len(labelled.labels.boxes):,} boxes"
    notes.assumed[f"images with {boxes} trained the model"] = len(labelled.images)
    return model, ModelClasses.same(model.classes)


def get_pretrained(
    choice: ModelChoice, strategy: Strategy, declared: list[str]
) -> tuple[Model, ModelClasses] | None:
    """The pretrained detector, if it knows any of the `declared` classes."""
    match_classes([], declared, choice.class_map)
    if not choice.pretrained:
        return None
    model = _as_it_is(choice.pretrained, choice, strategy)
    of_params = getattr(choice.settings.model, "class_map", {}) if choice.settings else {}
    mapping = {**of_params, **choice.class_map}
    if not known_classes(model.classes, declared, mapping):
        return None
    return model, ModelClasses.of(model.classes, declared, mapping, Notes())


def reopen(file: Path, on_hub: dict[str, Any] | None) -> Model:
    """An earlier round's model: from the hub if that is where its settings lead, or from `file`."""
    if not on_hub or on_hub.get("weights") != "hub":
        if not file.is_file():
            raise AldetError(f"its {file.name} is missing")
        return Model.open(file)
    detector = detector_for(_parsed(on_hub, {})[0])
    return Model(detector, replace(detector.pretrained(Path()), model=on_hub))


def _as_it_is(name: str, choice: ModelChoice, strategy: Strategy) -> Model:
    untrained = f"{name} is no trained detector. Give it as --detector, with --labels to train on."
    if name in FAMILIES:
        raise AldetError(untrained)
    if is_ours(name):
        model = Model.open(Path(name))
        check_model(strategy, model.detector.settings, choice.score)
        check_weights(strategy, model.detector.settings, model.checkpoint)
        return model
    section = model_section(name)
    if choice.settings and choice.settings.model.detector == section["detector"]:
        section = choice.settings.model.model_dump() | section
    settings, _ = _parsed(section, {})
    check_model(strategy, settings, choice.score)
    check_weights(strategy, settings, choice.weights)
    detector = detector_for(settings)
    checkpoint = detector.pretrained(choice.weights)
    if not checkpoint.classes:
        raise AldetError(untrained)
    return Model(detector, replace(checkpoint, model=settings.model_dump()))


def is_ours(name: str) -> bool:
    if name.endswith(".safetensors"):
        return True
    return Path(name).is_file() and not any(family.named(name) for family in FAMILIES.values())


def _trained(
    choice: ModelChoice,
    strategy: Strategy,
    labelled: TrainingSet,
    pool: ImageSet,
    whole_pool: bool,
    scratch: Scratch,
) -> Model:
    settings, train = model_and_train(choice, strategy, labelled)
    check_training(strategy, settings, train, choice.score)
    settings = strategy.model_settings(settings)
    check_weights(strategy, settings, choice.weights)
    start = detector_for(settings).pretrained(choice.weights)
    job = TrainingJob(
        labelled.images, labelled.labels, train, choice.seed, choice.seed, scratch=scratch
    ).offering(pool)
    # Kept, so that an interruption after the training does not repeat it.
    with scratch.place("model", job.identity, settings.model_dump_json(), start.identity) as folder:
        if (kept := folder / "model.safetensors").is_file():
            return Model.open(kept)
        predicted = pool if whole_pool else job.unlabelled
        _announce(detector_for(settings).estimate(start, job, predicted), job, predicted)
        model = Model.train(settings, start, job)
        model.checkpoint.save(kept)
        return model


def _announce(seconds: float | None, job: TrainingJob, pool: ImageSet) -> None:
    if seconds is None:
        return
    parts = [f"training on {len(job.images):,} images"] if job.images else []
    doing = "predicting" if job.images else "computing the embeddings of"
    parts += [f"{doing} {len(pool):,} images"] if pool else []
    duration = f"about {seconds / 60:.0f} minutes" if seconds > 90 else "a minute or so"
    print(f"{' and '.join(parts).capitalize()} will take {duration}.", flush=True)


def model_and_train(
    choice: ModelChoice, strategy: Strategy, labelled: TrainingSet
) -> tuple[ModelSettings, TrainSettings]:
    """The model and train sections: those of --params, or else the family's own recipe."""
    named = model_section(choice.detector) if choice.detector else {}
    if choice.settings:
        model, train = choice.settings.model.model_dump(), choice.settings.train.model_dump()
        if named and named["detector"] != model["detector"]:
            raise AldetError(
                f"{choice.params} has the settings of {model['detector']}, but --detector is of "
                f"the family {named['detector']}. Leave out one of the two."
            )
    else:
        # If no family will do, the check of the first says what it lacks.
        name = named.get("detector") or (usable_families(strategy) or list(FAMILIES))[0]
        recipe = _recipe(name, labelled)
        model, train = recipe.get("model", {}) | {"detector": name}, recipe.get("train", {})
    model |= named
    if choice.class_map and "class_map" in find_family(model["detector"]).Model.model_fields:
        model["class_map"] = {**model.get("class_map", {}), **choice.class_map}
    return _parsed(model, train)


def _recipe(name: str, labelled: TrainingSet) -> dict[str, dict[str, Any]]:
    family = find_family(name)
    if sizes := [(image.width, image.height) for image in labelled.images.images]:
        return family.recipe(DataProfile.of(sizes, labelled.labels, len(sizes)))
    keys = family.Model.model_fields
    return {"model": {key: value for key, value in FOR_EMBEDDINGS.items() if key in keys}}


def _parsed(model: dict[str, Any], train: dict[str, Any]) -> tuple[ModelSettings, TrainSettings]:
    family = find_family(model["detector"])
    try:
        return family.Model.model_validate(model), family.Train.model_validate(train)
    except ValidationError as error:
        faults = [" ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors()]
        raise AldetError(
            f"Give the settings of {model['detector']} in a --params file:{first_few(faults)}"
        ) from None
