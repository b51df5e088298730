"""The table of utilities, and the names that strategies answer to."""

from collections.abc import Callable
from dataclasses import dataclass

from aldet.acquisition import utilities
from aldet.acquisition.aggregations import AGGREGATIONS, aggregate
from aldet.records.boxes import Floats
from aldet.records.errors import AldetError, suggest
from aldet.records.evidence import Evidence, Need


@dataclass(frozen=True)
class Utility:
    summary: str
    needs: Need  # only this evidence is computed
    measures: list[Callable[[Evidence], Floats]]  # several are aggregated apart, then averaged
    sampled: bool = True  # whether it compares dropout samples, or reads a single one


UTILITIES = {
    "random": Utility("uniform sampling, the baseline", Need.NOTHING, [], sampled=False),
    "entropy": Utility(
        "entropy of each detection's classes", Need.DETECTIONS, [utilities.entropy], sampled=False
    ),
    "bald": Utility("disagreement on each object's class", Need.DETECTIONS, [utilities.bald]),
    "eiou": Utility("disagreement on each object's box", Need.DETECTIONS, [utilities.eiou]),
    "objectness_entropy": Utility(
        "entropy of each objectness pixel",
        Need.OBJECTNESS,
        [utilities.objectness_entropy],
        sampled=False,
    ),
    "objectness_bald": Utility(
        "disagreement on each objectness pixel", Need.OBJECTNESS, [utilities.objectness_bald]
    ),
    "all": Utility(
        "the mean of objectness_bald, bald and eiou",
        Need.DETECTIONS | Need.OBJECTNESS,
        [utilities.objectness_bald, utilities.bald, utilities.eiou],
    ),
}

# The paper's codes spell output, utility and aggregation. Its Table 1 was not available to us,
# so the codes that its text does not mention follow the same pattern.
CODES = {
    "rdm": ("random", "mean"),
    "cem": ("entropy", "mean"),
    "cex": ("entropy", "max"),
    "cbm": ("bald", "mean"),
    "cbx": ("bald", "max"),
    "bim": ("eiou", "mean"),
    "bix": ("eiou", "max"),
    "oem": ("objectness_entropy", "mean"),
    "oex": ("objectness_entropy", "max"),
    "oe95": ("objectness_entropy", "p95"),
    "oe99": ("objectness_entropy", "p99"),
    "obm": ("objectness_bald", "mean"),
    "obx": ("objectness_bald", "max"),
    "ob95": ("objectness_bald", "p95"),
    "ob99": ("objectness_bald", "p99"),
}


@dataclass(frozen=True)
class Strategy:
    utility_name: str
    aggregation: str

    @property
    def utility(self) -> Utility:
        return UTILITIES[self.utility_name]

    @property
    def name(self) -> str:
        """One name however it was asked for: `bald` for cbm, `bald-max` for cbx."""
        plain = self.aggregation == "mean" or not self.utility.measures
        return self.utility_name if plain else f"{self.utility_name}-{self.aggregation}"

    def score(self, evidence: Evidence) -> float:
        measures = self.utility.measures
        return sum(aggregate(self.aggregation, each(evidence)) for each in measures) / len(measures)


def find_strategy(name: str, aggregation: str = "auto") -> Strategy:
    """`name` is a utility, a code of the paper, or a utility and aggregation: `bald-max`."""
    utility, _, implied = name.partition("-")
    utility, implied = CODES.get(name, (utility, implied))
    if utility not in UTILITIES:
        raise AldetError(f"There is no utility {name!r}. {suggest(name, [*UTILITIES, *CODES])}")
    chosen = (implied or "mean") if aggregation == "auto" else aggregation
    if chosen not in AGGREGATIONS:
        raise AldetError(f"There is no aggregation {chosen!r}. {suggest(chosen, AGGREGATIONS)}")
    if implied and implied != chosen and UTILITIES[utility].measures:
        raise AldetError(
            f"The utility {name!r} aggregates by {implied}, but aggregation is {chosen}. "
            f"Set aggregation to auto, or utility to {utility}."
        )
    return Strategy(utility, chosen)
