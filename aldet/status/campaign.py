"""The status of all rounds. Nothing is trained for it."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from aldet.labelling.batch import Batch
from aldet.labelling.history import History
from aldet.labelling.sightings import Sightings
from aldet.records.errors import AldetError
from aldet.status.judging import NOT_COVERED, caught_up, common_images, judge
from aldet.status.outlook import outlook
from aldet.status.records import RoundStatus, Status
from aldet.status.returns import round_status


def campaign_status(history: History, new: tuple[Path, Batch, Sightings] | None = None) -> Status:
    """`new` is a batch that is being written, with the folder that it will have."""
    batches = dict(history.batches)
    seen = {folder: Sightings.of_batch(folder) for folder in batches}
    if new:
        batches[new[0]], seen[new[0]] = new[1:]
    # Labels can be moved from training to validation, but the earlier models have learnt them.
    learnt = {key for each in seen.values() for key in each.trained_on}
    held_out = {key: frame for key, frame in history.held_out.items() if key not in learnt}
    unjudged = {}
    for folder, batch in history.batches.items():
        try:
            seen[folder] = caught_up(folder, batch, seen[folder], held_out)
        except AldetError as error:  # an old model that cannot run must not stop a new round
            unjudged[folder] = str(error)
    compared, frames = common_images(seen, held_out)
    judged = {folder: found for folder in compared if (found := judge(seen[folder], frames))}

    rounds = []
    for folder, batch in batches.items():
        status = round_status(folder, batch, history)
        if folder in judged:
            status = replace(status, accuracy=judged[folder].accuracy)
        elif held_out and folder not in compared:
            why = NOT_COVERED if seen[folder].kind else "it kept no detector"
            status = replace(status, unjudged=unjudged.get(folder, why))
        rounds.append(status)
    kinds = [seen[folder].kind for folder in batches if folder in judged]
    curve = [
        (batch.labelled_boxes or 0, judged[folder].resampled)
        for folder, batch in batches.items()
        if folder in judged and seen[folder].kind == kinds[-1]
    ]
    unseen = max((each.unseen for each in judged.values()), default=0)
    ahead = outlook(curve, len(frames), history.boxes, _boxes_to_train_on(rounds[-1]), unseen)
    counted = (b for frame in frames.values() for b in frame.boxes if not (b.crowd or b.difficult))
    return Status(rounds, len(frames), ahead, dict(Counter(box.category for box in counted)))


def _boxes_to_train_on(last: RoundStatus) -> float:
    """That a round like the last one adds."""
    if last.returned == last.images or not last.expected_boxes:
        return last.all_pre_labels.drawn
    return last.expected_boxes * (1 - last.held_out / last.images)
