"""Gathering a finished study's files into one record."""

from dataclasses import replace

from aldet import __version__
from aldet.acquisition.strategies import find_strategy
from aldet.evaluation.histograms import histograms
from aldet.records.files import load
from aldet.records.labels import Labels
from aldet.records.results import Cycle, Run, Seconds
from aldet.study.fingerprint import fingerprint
from aldet.study.folder import Metrics, ModelOverrides, Offer, Scores, Stop, Study, Training

DEMO_NAME = "generated streets"


def collect(study: Study) -> Run:
    settings, last = study.settings, study.last_cycle()
    pool = Labels.load(study.labels_file("pool"))
    trainings = [load(study.training_file(cycle), Training) for cycle in range(last + 1)]
    return Run(
        strategy=find_strategy(settings.utility, settings.aggregation).name,
        seed=settings.seed,
        data=_data_name(study),
        fingerprint=fingerprint(study),
        settings=settings.model_dump(),
        design=load(study.built("design.json"), ModelOverrides).changes,
        pool_images=len(pool.ids),
        pool_boxes=len(pool.boxes),
        pool_histograms=histograms(pool, pool),
        parameters=trainings[last].parameters,
        forward_seconds=round(load(study.metrics_file(last), Metrics).forward_seconds, 5),
        cycles=[_cycle(study, cycle, pool, cycle == last) for cycle in range(last + 1)],
        ended=load(study.stop_file(last), Stop).reason,
        device=" and ".join(sorted({each.device for each in trainings if each.device})),
        version=__version__,
    )


def _data_name(study: Study) -> str:
    """Generated data always says so, and the demo's name does not stick to other data."""
    name = study.settings.data.name
    if study.manifest.generated:
        return name if "generated" in name.lower() else f"{name} (generated)"
    return study.data.resolve().name if name == DEMO_NAME else name


def _cycle(study: Study, cycle: int, pool: Labels, last: bool) -> Cycle:
    metrics, selection = load(study.metrics_file(cycle), Metrics), study.selection(cycle)
    assert metrics.evaluation
    scores, offer = load(study.scores_file(cycle), Scores), load(study.offer_file(cycle), Offer)
    seconds = Seconds(
        score=round(scores.seconds + offer.seconds, 2),
        train=round(load(study.training_file(cycle), Training).seconds, 2),
        evaluate=round(metrics.seconds, 2),
    )
    return Cycle(
        cycle,
        metrics.images,
        metrics.boxes,
        seconds,
        selection.batch,
        selection.tied_share,
        histograms(pool.only(selection.batch), pool),
        metrics.evaluation if last else replace(metrics.evaluation, resampled_classes={}),
    )
