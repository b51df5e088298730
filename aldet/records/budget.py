"""What labelling costs. A budget in images or in boxes is one with the other's price at 0."""

from dataclasses import dataclass

from aldet.records.boxes import Floats


@dataclass(frozen=True)
class Prices:
    image: float
    box: float

    def of[Amount: (float, Floats)](self, images: Amount | int, boxes: Amount) -> Amount:
        return self.image * images + self.box * boxes


PER_IMAGE, PER_BOX = Prices(1, 0), Prices(0, 1)


@dataclass(frozen=True)
class Budget:
    amount: float
    prices: Prices = PER_IMAGE

    @property
    def images(self) -> int | None:
        """How many it buys, if that does not depend on their boxes."""
        return None if self.prices.box else int(self.amount / self.prices.image + 1e-9)
