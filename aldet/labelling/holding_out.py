"""Setting a random share of a batch aside, to judge the models on."""

from collections.abc import Iterable, Mapping

from aldet.datasets.frames import Frame
from aldet.labelling.batch import Pick
from aldet.labelling.defaults import HOLD_OUT
from aldet.labelling.history import History
from aldet.runtime.digests import digest

SMALLEST_BATCH = 10  # images
OWN_SUFFICE, MOST_HELD_OUT = 20, 300  # the user's own held-out images, and those of all batches


def by_lot(names: Iterable[str]) -> list[str]:
    """A random order that every round shares, so that each knows what later ones will hold out."""
    return sorted(names, key=digest)


def held_out_count(images: float, share: float | None, history: History) -> int:
    """Of a batch of about so many images. `share` is the user's, if they gave one."""
    if share is not None:
        return int(share * images + 1e-9)
    if images < SMALLEST_BATCH or history.own_held_out >= OWN_SUFFICE:
        return 0
    return max(0, min(int(HOLD_OUT * images + 1e-9), MOST_HELD_OUT - len(history.set_aside)))


def neighbours_last(
    order: Iterable[str], held_out: list[str], frames: Mapping[str, Frame], gap: float
) -> list[str]:
    """To train on the frame next to a held-out one would be nearly to train on that."""
    held = [frames[name] for name in held_out if name in frames]

    def is_neighbour(name: str) -> bool:
        frame = frames.get(name)
        if not frame:
            return False
        return any(h.clip == frame.clip and abs(h.seconds - frame.seconds) <= gap for h in held)

    return sorted(order, key=is_neighbour) if held else list(order)


def interleaved(picks: list[Pick]) -> list[Pick]:
    """With the held-out images at even steps, so that an unfinished batch has its share of them."""
    place: dict[str, float] = {}
    for held_out in (False, True):
        names = [pick.image for pick in picks if pick.held_out == held_out]
        place |= {name: (n + 0.5) / len(names) for n, name in enumerate(names)}
    return sorted(picks, key=lambda pick: place[pick.image])
