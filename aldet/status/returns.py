"""What came back from one batch: its true cost, and how many of its pre-labels were kept."""

from collections import Counter
from pathlib import Path

from aldet.labelling.batch import Batch, Pick
from aldet.labelling.history import Frames, History
from aldet.labelling.sightings import Sightings
from aldet.records.budget import PER_BOX, PER_IMAGE, Budget
from aldet.status.records import Cost, Kept, RoundStatus


def round_status(folder: Path, batch: Batch, history: History) -> RoundStatus:
    """A batch that `history` lacks has only just been selected."""
    new = folder not in history.batches
    picks = {} if new else history.picks(folder)
    picks = {key: pick for key, pick in picks.items() if key in history.returned}
    frames = {key: history.returned[key] for key in picks}
    shown = {key: frame for key, frame in frames.items() if not picks[key].held_out}
    return RoundStatus(
        folder,
        batch.method,
        len(batch.picks),
        sum(pick.held_out for pick in batch.picks),
        len(picks),
        [] if new else [pick.image for pick in history.outstanding(folder)],
        batch.budget,
        _expected(batch.picks),
        _cost(list(picks.values()) or batch.picks, frames, batch.budget),
        _kept(picks, shown),
        batch.labelled_boxes,
        new=new,
    )


def _expected(picks: list[Pick]) -> float | None:
    return sum(pick.expected_boxes or 0 for pick in picks) or None


def _cost(picks: list[Pick], frames: Frames, budget: Budget | None) -> Cost:
    prices = budget.prices if budget and budget.prices != PER_IMAGE else PER_BOX
    expected, true = _expected(picks), float(sum(len(frame.boxes) for frame in frames.values()))
    if expected is not None or not prices.box:
        expected = prices.of(len(picks), expected or 0.0)
    spent = prices.of(len(picks), true) if frames else None
    return Cost("boxes" if prices == PER_BOX else "money", expected, spent)


def _kept(picks: dict[str, Pick], frames: Frames) -> dict[str, Kept]:
    names = [box.category for key in frames for box in picks[key].boxes]
    offered = Sightings(classes=sorted(set(names)))
    for key in frames:
        offered.add(key, picks[key].boxes, (picks[key].width, picks[key].height))
    right = offered.right(frames).tolist() if names else []
    given, kept = Counter(names), Counter(n for n, r in zip(names, right, strict=True) if r)
    drawn = Counter(box.category for frame in frames.values() for box in frame.boxes)
    return {name: Kept(given[name], kept[name], drawn[name]) for name in sorted(given | drawn)}
