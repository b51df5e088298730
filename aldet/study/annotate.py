"""Playing the annotator: the one step of a cycle that reads the pool's labels."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from aldet.acquisition.selection import tied_share
from aldet.records.files import load, replacing, save
from aldet.records.labels import Labels
from aldet.round.copies import Known
from aldet.round.exclusions import look_at_all, lookalikes_last
from aldet.study.folder import Labelled, Offer, Selection, Study, say


def annotate(study: Study, cycle: int) -> None:
    """Label the offered images in turn, at their true cost, until the budget so far is spent.

    A cost is known only once it has been paid, so the last image may overdraw the budget. The
    next cycle then has that much less.
    """
    acquire, most = study.settings.acquire, study.settings.stop.images
    offer, pool = load(study.offer_file(cycle), Offer), Labels.load(study.labels_file("pool"))
    boxes = np.bincount(pool.image, minlength=len(pool.ids)).astype(float)
    costs = dict(zip(pool.ids, acquire.prices.of(1, boxes).tolist(), strict=True))
    earlier = study.selection(cycle - 1).labelled if cycle else []
    spent, batch = sum(costs[image] for image in earlier), []
    overdrawn = spent >= acquire.total(cycle)
    order = _in_turn(study, offer, earlier)
    for image in islice(order, most - len(earlier) if most else None):
        batch.append(image)
        spent += costs[image]
        if spent >= acquire.total(cycle) - 1e-9:
            break
    following = list(islice(order, 1))
    scores = dict(zip(offer.images, offer.scores, strict=True))
    tied = tied_share([scores[image] for image in batch + following], len(batch))

    ids = sorted([*earlier, *batch])  # the order in which they were chosen must not matter
    labels, typical = pool.only(ids), sum(costs.values()) / len(costs)
    granted = spent if overdrawn else min(spent, acquire.total(cycle))
    last = None
    if batch and not following:
        last = "the pool ran out"
    elif len(ids) == most:
        last = "the budget is spent"
    labelled = Labelled(
        study.images("pool").only(ids).images,
        added=len(batch),
        spent=spent,
        # Equal cost buys equal training, however many images a strategy got for it.
        epoch_size=math.ceil(granted / typical - 1e-9),
        last=last,
    )
    with replacing(study.labelled_folder(cycle)) as folder:
        save(folder / "images.json", labelled)
        labels.save(folder / "labels.npz")
    save(study.selection_file(cycle), Selection(earlier, batch, tied))
    if batch:
        new = len(pool.only(batch).boxes)
        say(cycle, f"labelled {len(batch):,} images with {new:,} boxes, {tied:.0%} among ties")


def _in_turn(study: Study, offer: Offer, labelled: list[str]) -> Iterator[str]:
    """With acquire.near, copies are left out and lookalikes come last, as in `aldet select`."""
    near = study.settings.acquire.near
    if near is None or not offer.images:
        return iter(offer.images)
    paths = {image.id: study.data / image.file for image in study.images("pool").images}
    known = Known()
    for image in look_at_all([(paths[name], name) for name in labelled], "labelled images"):
        known.add(image)
    return (image.name for image in lookalikes_last(offer.images, paths, known, near, []))
