"""What a round's detector looks at beside the batch, and how it is kept for later rounds."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from aldet.datasets.examine import Fault, describe, examine
from aldet.datasets.pixels import UNREADABLE
from aldet.detectors.model import Model
from aldet.labelling.boxes import confidences_of
from aldet.labelling.costs import claimed, counted
from aldet.labelling.from_file import DetectionFile
from aldet.labelling.history import Frames, History
from aldet.labelling.holding_out import MOST_HELD_OUT, by_lot
from aldet.labelling.models import ModelChoice, is_ours
from aldet.labelling.pool import Pool
from aldet.labelling.ranking import Ranking
from aldet.labelling.sightings import FILE, FROM_FILE, MODEL_FILE, Sightings
from aldet.records.budget import Budget
from aldet.records.files import save
from aldet.records.images import Image, ImageSet, Scale

# Pool images whose boxes are counted: if the strategy has kept their detections, and if not.
SAMPLE, SAMPLE_TO_PREDICT = 2000, 64


def look(
    ranking: Ranking, choice: ModelChoice, pool: Pool, history: History, budget: Budget
) -> Sightings:
    """The detections in the held-out images, and the number of boxes in a sample of the pool."""
    source = ranking.source
    seen = _described(ranking, choice, history)
    if isinstance(source, DetectionFile):
        _see(ranking, seen, pool, _held_out_in_file(source, pool, history))
    elif source:
        see_held_out(ranking, seen, history.held_out, pool.scale)
    sample = {name: ranking.confidences[name] for name in by_lot(ranking.confidences)[:SAMPLE]}
    if not sample and source and budget.images is None:
        images = ImageSet(pool.root, _opened(pool, by_lot(pool.paths)[:SAMPLE_TO_PREDICT]))
        found = ranking.predict(pool.on_scale(images), "counting boxes")
        sample = {name: confidences_of(boxes) for name, boxes in found.items()}
    counts = {pool.digest_or_name(name): round(counted(c, seen), 3) for name, c in sample.items()}
    total = sum(claimed(confidences, seen) for confidences in sample.values())
    return replace(seen, counts=counts, mean_claimed=total / max(len(sample), 1))


def see_held_out(ranking: Ranking, seen: Sightings, frames: Frames, scale: Scale | None) -> None:
    """Add a model's detections in those of these images that can be read."""
    checked = zip(frames, examine(list(frames.values())), strict=True)
    sound = {key: frame for key, frame in checked if not isinstance(frame, Fault)}
    if not sound:
        return
    root = Path(Path.cwd().anchor)
    images = [
        replace(image, id=key, scale=image.scale and (scale or image.scale))
        for key, image in zip(sound, describe(list(sound.values()), root), strict=True)
    ]
    found = ranking.predict(ImageSet(root, images), "detecting in held-out images")
    for image in images:
        seen.add(image.id, found[image.id], (image.width, image.height))


def keep_detector(folder: Path, ranking: Ranking, seen: Sightings) -> None:
    """The model is kept so that it can be judged on images that are labelled later."""
    if ranking.source:
        save(folder / FILE, seen)
    if isinstance(ranking.source, Model) and not seen.on_hub:
        ranking.source.checkpoint.save(folder / MODEL_FILE)


def _described(ranking: Ranking, choice: ModelChoice, history: History) -> Sightings:
    model, classes = ranking.source, ranking.classes
    seen = Sightings(FROM_FILE, classes=classes.names, targets=classes.target)
    if not isinstance(model, Model):
        return seen
    settings, network = model.checkpoint.model, model.checkpoint.config.get("network")
    trained = bool(history.rounds) and not choice.model
    by_name = not trained and not is_ours(choice.model or "") and settings.get("weights") == "hub"
    return replace(
        seen,
        kind=f"{settings.get('detector')} {settings.get('name', '')}".strip(),
        guesses=isinstance(network, dict) and network.get("model_type") == "detr",
        identity=model.checkpoint.identity,
        on_hub=settings if by_name else None,
        trained_on=history.trained_on if trained else [],
    )


def _held_out_in_file(file: DetectionFile, pool: Pool, history: History) -> dict[str, Image]:
    """By digest: the held-out images that the file is about, and those of rounds to come.

    A file cannot be asked later. Nor does it tell an image without detections from one that it is
    not about, so it counts as being about a batch's images if it has detections in any.
    """
    images = {image.digest: image for image in _opened(pool, by_lot(pool.paths)[:MOST_HELD_OUT])}
    groups = [
        {p.digest: Image(p.image, "", p.width, p.height, "") for p in batch.picks if p.held_out}
        for batch in history.batches.values()
    ]
    own = {
        key: Image(pool.listed.get(frame.path, key), "", *frame.size, "")
        for key, frame in history.held_out.items()
        if frame.path and frame.size and not any(key in group for group in groups)
    }
    for group in [*groups, own]:
        if any(image.id in file.tables for image in group.values()):
            images |= group
    return images


def _see(ranking: Ranking, seen: Sightings, pool: Pool, images: dict[str, Image]) -> None:
    by_name = {image.id: image for image in images.values()}
    found = ranking.predict(ImageSet(pool.root, list(by_name.values())), "reading detections")
    for key, image in images.items():
        seen.add(key, found[image.id], (image.width, image.height))


def _opened(pool: Pool, names: list[str]) -> list[Image]:
    images = []
    for name in names:
        with suppress(*UNREADABLE):  # it is reported if its turn comes
            images.append(pool.open(name))
    return images
