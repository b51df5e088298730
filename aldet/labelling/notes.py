"""Notes that reach the user when they arise, and not after the hours that a round may take."""

from collections.abc import Callable
from dataclasses import dataclass, field

from aldet.datasets.raw import Notes

Listener = Callable[[str], object]


@dataclass(frozen=True)
class LiveNotes(Notes):
    listener: Listener | None = None
    told: list[str] = field(default_factory=list)

    def tell(self, *sentences: str) -> list[str]:
        """Pass on the counts that are new, and then these. Returns all that has been told."""
        for line in [*self.lines(), *sentences]:
            if line not in self.told:
                self.told.append(line)
                if self.listener:
                    self.listener(line)
        return self.told
