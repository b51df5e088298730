"""After the last cycle: confirming its AP, and rating the pool's images by difficulty."""

import numpy as np

from aldet.evaluation.difficulty import ap50_by_image
from aldet.evaluation.reference import reference_ap
from aldet.records.errors import AldetError
from aldet.records.files import load, replacing, save
from aldet.records.predictions import Predictions
from aldet.records.results import Difficulty
from aldet.study.evaluate import judged, predict
from aldet.study.examples import save_examples
from aldet.study.folder import Metrics, Study, say


def conclude(study: Study) -> None:
    last = study.last_cycle()
    if study.settings.evaluate.metric == "coco":
        confirm_ap(study, last)
    difficulty = Difficulty({})
    if study.settings.evaluate.difficulty:
        predictions, _ = predict(study, last, "pool")
        difficulty = Difficulty(ap50_by_image(*judged(study, "pool", predictions)))
    with replacing(study.built("final")) as folder:
        save(folder / "difficulty.json", difficulty)
        save_examples(study, last, folder)


def confirm_ap(study: Study, cycle: int) -> None:
    """hotcoco is fast but young, so pycocotools checks the number that gets reported."""
    evaluation = load(study.metrics_file(cycle), Metrics).evaluation
    assert evaluation
    ours = evaluation.overall.ap50, evaluation.overall.ap
    predictions = Predictions.load(study.predictions_file(cycle))
    theirs = reference_ap(*judged(study, study.settings.evaluate.split, predictions))
    if not np.allclose(ours, theirs, rtol=0, atol=1e-6):
        raise AldetError(
            f"hotcoco gives AP50 and AP {ours}, but pycocotools gives {theirs}. "
            "Install the versions in requirements.txt and run again."
        )
    say(cycle, f"pycocotools confirms AP50 {theirs[0]:.3f} and AP {theirs[1]:.3f}")
