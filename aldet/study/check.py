"""Refusing what cannot work, before anything has been computed."""

from pathlib import Path

from aldet.acquisition.selection import SELECTIONS
from aldet.acquisition.strategies import Strategy, find_strategy
from aldet.datasets.recognise import recognise
from aldet.records.errors import AldetError, suggest
from aldet.records.evidence import GIVES
from aldet.records.files import save
from aldet.records.sections import ModelSettings, ScoreSettings
from aldet.study.folder import Study
from aldet.study.settings import Settings

NAMED_WEIGHTS = ("coco", "imagenet", "none")


def check(study: Study) -> None:
    check_strategy(study)
    check_paths(study)
    # The same bytes each time, so that a changed setting reruns only the stages that read it.
    save(study.built("checked.json"), {})


def check_strategy(study: Study) -> None:
    settings = study.settings
    strategy = find_strategy(settings.utility, settings.aggregation)
    if settings.selection not in SELECTIONS:
        raise AldetError(
            f"There is no selection {settings.selection!r}. "
            + suggest(settings.selection, SELECTIONS)
        )
    check_recipe(strategy, settings)


def check_recipe(strategy: Strategy, settings: Settings) -> None:
    """Whether these settings train a model that the strategy can use."""
    model = strategy.design(settings.model)
    check_model(strategy, model, settings.score)
    if model.loss_module and settings.train.part_size < 2:
        raise AldetError(
            "The loss module learns from pairs. Set train.batch to 2 or more for each process, "
            "and train.at_once too."
        )


def check_model(strategy: Strategy, model: ModelSettings, score: ScoreSettings) -> None:
    """Whether a model can give the evidence that a strategy needs."""
    utility, name = strategy.utility, strategy.utility_name
    if utility.needs not in GIVES[model.detector]:
        other = next(each for each in GIVES if each != model.detector)
        raise AldetError(
            f"{name} does not work with {model.detector}. Set model.detector to {other}."
        )
    if strategy.design(model) != model:
        raise AldetError(f"This model was not built for {name}. Train one with that strategy.")
    if name.endswith("epistemic") and model.components == 1:
        raise AldetError(f"One component has no {name} uncertainty. Raise model.components.")
    if not utility.sampled:
        return
    if utility.passes_given(score.samples, model.detector) < 2 or not model.dropout:
        raise AldetError(
            f"The utility {strategy.utility_name} compares dropout samples. "
            "Set score.samples to 2 or more, and model.dropout above 0."
        )
    if score.min_cluster_size > score.samples:
        raise AldetError(
            "score.min_cluster_size is above score.samples, so hardly any object would count. "
            "Lower it."
        )


def check_paths(study: Study) -> None:
    settings = study.settings
    if Path(settings.data.path) != Path("data/generated"):
        if not study.data.is_dir():
            raise AldetError(
                f"The data folder {study.data} does not exist. Give its full path with "
                "`aldet preset NAME --data PATH`, or as data.path in params.yaml."
            )
        for path in settings.data.label_paths:
            recognise(study.data / path)
    elif not settings.generate.train:
        raise AldetError("data.path is the generated scenes, so generate.train must be above 0.")
    weights = settings.model.weights
    if weights not in NAMED_WEIGHTS and not (study.root / "weights" / weights).is_file():
        raise AldetError(
            f"model.weights is {weights!r}, which is neither {', '.join(NAMED_WEIGHTS)} nor a "
            "file. Give an absolute path, or put the file in weights/ and give its name."
        )
