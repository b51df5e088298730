"""Spreading a batch over clips and time, since a strategy likes neighbouring frames alike."""

import math
from bisect import bisect, insort
from collections import Counter, defaultdict
from collections.abc import Mapping

from aldet.datasets.frames import Frame

SPACING = 0.5  # of the time between frames, were the batch spread evenly
WIDEST = 60  # seconds, after which a frame is as good as another scene
SHARE = 1.5  # times its fair share of the batch may come from one clip


def spread(scores: dict[str, float], frames: Mapping[str, Frame], count: int) -> dict[str, float]:
    """The same scores, in an order whose first `count` frames do not crowd together.

    A frame waits if it is close to a better one, or if its clip has had its share. Those that wait
    are gone through again with half the spacing and twice the share, until none is left.
    """
    ranked = [frames[name] for name in scores if name in frames]
    if not ranked:
        return scores
    sizes = Counter(frame.clip for frame in ranked)
    spacing = min(SPACING * sum(1 / frame.fps for frame in ranked) / count, WIDEST)
    # A clip's fair share goes by its length, but is never below an equal part.
    shares = {clip: max(size / len(ranked), 1 / len(sizes)) for clip, size in sizes.items()}
    taken: dict[str, list[float]] = defaultdict(list)
    order, left, slack = [], list(scores), 1
    while left:
        waiting = []
        for name in left:
            if frame := frames.get(name):
                times = taken[frame.clip]
                full = len(times) >= math.ceil(slack * SHARE * shares[frame.clip] * count)
                if full or abs(nearest(times, frame.seconds) - frame.seconds) < spacing / slack:
                    waiting.append(name)
                    continue
                insort(times, frame.seconds)
            order.append(name)
        left, slack = waiting, 2 * slack
    return {name: scores[name] for name in order}


def nearest(times: list[float], seconds: float) -> float:
    """Of sorted `times`. If there are none, it is infinitely far."""
    place = bisect(times, seconds)
    neighbours = times[max(place - 1, 0) : place + 1]
    return min(neighbours, key=lambda time: abs(time - seconds), default=math.inf)
