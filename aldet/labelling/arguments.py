"""From the arguments that users give in Python to the types that a round works with."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from aldet.labelling.models import ModelChoice
from aldet.plugins import load_plugins
from aldet.records.budget import PER_BOX, PER_IMAGE, Budget, Prices
from aldet.records.errors import AldetError

Place = str | Path
Places = Place | Sequence[Place]


def model_choice(
    model: Place | None,
    detector: Place | None,
    params: Place | None,
    plugin: Place | None,
    class_map: Mapping[str, str] | None,
    seed: int,
) -> ModelChoice:
    if plugin:
        load_plugins(Path(plugin).expanduser())
    return ModelChoice(_name(model), _name(detector), as_path(params), class_map or {}, seed)


def _name(place: Place | None) -> str | None:
    """A path, a hub name or a family's name. As a Path, ./yolo would turn into the last."""
    if isinstance(place, Path):
        return str(place.expanduser().absolute())
    return os.path.expanduser(place) if place else None  # noqa: PTH111


def one_budget(
    images: int | None, boxes: int | None, money: float | None, prices: Prices
) -> Budget:
    units = [(images, PER_IMAGE), (boxes, PER_BOX), (money, prices)]
    given = [Budget(amount, unit) for amount, unit in units if amount is not None]
    if len(given) != 1 or not 0 < given[0].amount < math.inf:
        raise AldetError("Give one budget above 0: --images, --boxes or --money.")
    valid = all(0 <= price < math.inf for price in (prices.image, prices.box))
    if not valid or (money is None) == bool(prices.image or prices.box):
        raise AldetError("Give --money together with --price-image or --price-box, of 0 or more.")
    if given[0].amount < given[0].prices.of(1, 1.0):
        raise AldetError("That budget does not pay for one image. Raise it.")
    return given[0]


def resolved(pool: Place) -> Path:
    return Path(pool).expanduser().resolve()


def as_path(place: Place | None) -> Path | None:
    return None if place is None else Path(place).expanduser()


def as_paths(places: Places) -> list[Path]:
    listed = [places] if isinstance(places, str | Path) else places
    return [Path(place).expanduser().absolute() for place in listed]
