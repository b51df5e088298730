"""Whether a detector can serve a strategy. This is asked before any training or download."""

from pathlib import Path

from aldet.acquisition.selection import SELECTIONS
from aldet.acquisition.strategies import Strategy
from aldet.detectors.families import FAMILIES, find_family
from aldet.detectors.model import detector_for
from aldet.records.checkpoint import Checkpoint
from aldet.records.errors import AldetError, suggest
from aldet.records.evidence import Need
from aldet.records.sections import ModelSettings, ScoreSettings, TrainSettings

IN_WORDS = {
    Need.DISTRIBUTIONS: "probabilities of every class",
    Need.DROPOUT: "dropout samples",
    Need.OBJECTNESS: "objectness maps",
    Need.CONSENSUS: "a mean over samples or members",
    Need.SPREADS: "a mixture head's uncertainties",
    Need.EMBEDDING: "image embeddings",
    Need.LOSS: "a predicted loss",
    Need.SUPPORT: "the boxes before NMS",
    Need.FEATURES: "each detection's features",
    Need.VIEWS: "detections in altered images",
}


def usable_families(strategy: Strategy) -> list[str]:
    """Those that give what the strategy needs and have the settings that it sets, best first."""
    utility = strategy.utility
    return [
        name
        for name, family in FAMILIES.items()
        if utility.of_detector in family.gives
        and (utility.model | utility.model_if_off).keys() <= family.Model.model_fields.keys()
    ]


def check_selection(name: str) -> None:
    if name not in SELECTIONS:
        raise AldetError(f"There is no selection {name!r}. {suggest(name, SELECTIONS)}")


def check_gives(strategy: Strategy, gives: Need, source: str, remedy: str) -> None:
    if lacking := strategy.utility.of_detector & ~gives:
        kinds = " and ".join(IN_WORDS.get(need, "detections") for need in lacking)
        raise AldetError(
            f"{strategy.name} needs {kinds}, which {source} does not give. "
            f"Choose another strategy, or {remedy}."
        )


def check_weights(strategy: Strategy, model: ModelSettings, weights: Checkpoint | Path) -> None:
    """Within a family, some models give less than others. This may download a model's config."""
    needs = strategy.utility.of_detector
    lacking = detector_for(model).lacks(needs, weights)
    check_gives(strategy, needs & ~lacking, "this model", "another model")


def check_training(
    strategy: Strategy, model: ModelSettings, train: TrainSettings, score: ScoreSettings
) -> None:
    """Whether these settings train a model that the strategy can use."""
    model = strategy.model_settings(model)
    check_model(strategy, model, score)
    try:
        detector_for(model).validate(train)
    except ValueError as error:
        raise AldetError(f"For {strategy.name}, {error}.") from None


def check_model(strategy: Strategy, model: ModelSettings, score: ScoreSettings) -> None:
    """Whether a model can give the evidence that a strategy needs."""
    utility, name = strategy.utility, strategy.utility_name
    remedy = f"set the detector to {' or '.join(usable_families(strategy)) or 'one of your own'}"
    check_gives(strategy, find_family(model.detector).gives, model.detector, remedy)
    keys = {*type(model).model_fields, *(model.model_extra or {})}
    if missing := (utility.model | utility.model_if_off).keys() - keys:
        raise AldetError(
            f"{name} sets model.{min(missing)}, which {model.detector} does not have. "
            f"Choose another strategy, or {remedy}."
        )
    if strategy.model_settings(model) != model:
        raise AldetError(f"This model was not built for {name}. Train one with that strategy.")
    if name.endswith("epistemic") and getattr(model, "components", None) == 1:
        raise AldetError(f"One component has no {name} uncertainty. Raise model.components.")
    if Need.DROPOUT not in utility.of_detector:
        return
    if utility.passes_given(score.samples, False) < 2 or getattr(model, "dropout", None) == 0:
        raise AldetError(
            f"The utility {name} compares dropout samples. "
            "Set score.samples to 2 or more, and model.dropout above 0."
        )
    if score.min_cluster_size > score.samples:
        raise AldetError(
            "score.min_cluster_size is above score.samples, so hardly any object would count. "
            "Lower it."
        )
