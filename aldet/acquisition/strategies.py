"""The table of utilities, and the names that strategies answer to."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from aldet.acquisition import proxies, utilities
from aldet.acquisition.aggregations import AGGREGATIONS, aggregate
from aldet.acquisition.cald import cald, consistency
from aldet.acquisition.confidence import worth_scoring
from aldet.acquisition.diversity import diversity
from aldet.acquisition.gain import balanced, classes_and_scores, gain_per_cost
from aldet.acquisition.pal import pal
from aldet.acquisition.pooled import core_set, z_scored
from aldet.acquisition.ppal import ppal
from aldet.acquisition.rounds import Measure, Order, PoolValues, Round
from aldet.acquisition.table import detection_table
from aldet.records.boxes import Floats
from aldet.records.errors import AldetError, suggest
from aldet.records.evidence import UNCERTAINTIES, Evidence, Need
from aldet.records.sections import ModelSettings
from aldet.runtime.journal import Values


@dataclass(frozen=True)
class Utility:
    summary: str
    needs: Need  # only this evidence is computed
    measures: list[Measure]  # several are aggregated apart, then averaged
    sampled: bool = True  # whether it compares dropout samples, or reads a single one
    passes: int | None = None  # a fixed number of dropout samples; 0 turns dropout off
    pooled: Callable[[PoolValues], Floats] | None = None  # from all images' values to scores
    reads_labelled: bool = False  # whether the labelled images' values are needed too
    aggregation: str | None = "mean"  # unless another is asked for; None if it has no use for one
    model: dict[str, object] = field(default_factory=dict)  # settings that it needs
    model_if_off: dict[str, object] = field(default_factory=dict)  # only where the user has none
    selector: Callable[[PoolValues], Order] | None = None  # from all images' values to an order
    looks_for: Need = Need.NOTHING  # what it asks of `Round.look`, for a shortlist alone
    keeps_faint: bool = False  # whether it tells junk from faint detections by itself

    @property
    def asks_model(self) -> bool:
        return self.needs not in Need.PICTURE

    @property
    def of_detector(self) -> Need:
        """All that a detector must be able to give."""
        dropout = Need.DROPOUT if self.sampled and self.asks_model else Need.NOTHING
        return (self.needs | self.looks_for | dropout) & ~Need.PICTURE

    def passes_given(self, samples: int, dropout_in_one_pass: bool) -> int:
        """A single pass keeps dropout on in Schneegans et al., and has none in Choi et al."""
        if self.passes is not None:
            return self.passes
        return samples if self.sampled else int(dropout_in_one_pass)


OFF = {"head": "plain", "dropout": 0, "members": 1}


def _mixture(summary: str, kinds: tuple[str, ...], head: str | None = None) -> Utility:
    return Utility(
        summary,
        Need.SPREADS,
        [partial(utilities.spreads, kinds=kinds)],
        sampled=False,
        passes=0,
        pooled=z_scored,
        aggregation="max",
        model={"head": head} if head else {},
        model_if_off={"head": "gmm"},
    )


def _mc_dropout(passes: int | None) -> Utility:
    return Utility(
        "entropy of the dropout samples' mean",
        Need.CONSENSUS,
        [utilities.consensus_entropy],
        passes=passes,
        model_if_off={"dropout": 0.1},
    )


def _counting(summary: str, measure: Measure) -> Utility:
    return Utility(summary, Need.DETECTIONS, [measure], sampled=False, passes=0, aggregation="sum")


def _batch(
    summary: str,
    measure: Measure,
    selector: Callable[[PoolValues], Order],
    *,
    reads_labelled: bool = False,
    also: Need = Need.NOTHING,
    looks_for: Need = Need.NOTHING,
) -> Utility:
    """One pass without dropout, and a rule of its own for putting a batch together."""
    return Utility(
        summary,
        Need.DETECTIONS | also,
        [measure],
        sampled=False,
        passes=0,
        selector=selector,
        reads_labelled=reads_labelled,
        looks_for=looks_for,
        aggregation=None,
    )


def _by_classes(summary: str, selector: Callable[[PoolValues], Order]) -> Utility:
    return replace(_batch(summary, classes_and_scores, selector), keeps_faint=True)


UTILITIES = {
    "random": Utility(
        "uniform sampling, the baseline", Need.NOTHING, [], sampled=False, aggregation=None
    ),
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
    # Choi et al., and the baselines that they compare with
    "gmm": _mixture("the highest of a mixture head's four uncertainties", UNCERTAINTIES, "gmm"),
    "eff": _mixture("the same, with the efficient head", UNCERTAINTIES, "eff"),
    **{kind: _mixture("that one of the four alone", (kind,)) for kind in UNCERTAINTIES},
    "mc_dropout": _mc_dropout(None),
    "mc25": _mc_dropout(25),
    "mc50": _mc_dropout(50),
    "ensemble": Utility(
        "entropy of three models' mean",
        Need.CONSENSUS,
        [utilities.consensus_entropy],
        sampled=False,
        passes=0,
        model_if_off={"members": 3},
    ),
    "core_set": Utility(
        "distance from the nearest labelled or chosen image",
        Need.EMBEDDING,
        [utilities.embedding],
        sampled=False,
        passes=0,
        selector=core_set,
        aggregation=None,
        reads_labelled=True,
    ),
    "diversity": Utility(
        "the most typical image of each cluster",
        Need.EMBEDDING,
        [utilities.embedding],
        sampled=False,
        passes=0,
        selector=diversity,
        aggregation=None,
    ),
    "llal": Utility(
        "the loss that a learnt module predicts",
        Need.LOSS,
        [utilities.predicted_loss],
        sampled=False,
        passes=0,
        aggregation=None,
        model={"loss_module": True},
    ),
    # The first paper's leads: proxies, and the controls that any claim about cost must beat
    "edges": Utility("edge density, with no model", Need.PICTURE, [proxies.edges], sampled=False),
    "object_count": _counting("the number of confident detections", proxies.objects),
    "most_boxes": _counting("the predicted number of boxes", proxies.expected_boxes),
    "fewest_boxes": _counting("the same, lowest first", proxies.spared_boxes),
    "balanced": _by_classes("even numbers of each predicted class", balanced),
    # Later methods, and ours
    "ppal": _batch(
        "uncertainty by class difficulty, then diversity",
        detection_table,
        ppal,
        reads_labelled=True,
        looks_for=Need.FEATURES,
    ),
    "pal": _batch(
        "a learnt uncertainty, with quotas for rare classes",
        detection_table,
        pal,
        reads_labelled=True,
        also=Need.SUPPORT,
        looks_for=Need.EMBEDDING,
    ),
    "cald": _batch(
        "consistency under four views", consistency, cald, also=Need.VIEWS | Need.DISTRIBUTIONS
    ),
    "gain": _by_classes("expected gain in mean AP for the cost", gain_per_cost),
}

RECOMMENDED = "gain"  # docs/strategies.md has the evidence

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
        plain = self.utility.aggregation in (self.aggregation, None)
        return self.utility_name if plain else f"{self.utility_name}-{self.aggregation}"

    def model_settings(self, model: ModelSettings) -> ModelSettings:
        """The model that this strategy trains."""
        given, utility = model.model_dump(), self.utility
        missing = {k: v for k, v in utility.model_if_off.items() if given.get(k) == OFF.get(k)}
        return model.model_copy(update=missing | utility.model)

    def prepared(self, evidence: Evidence, min_cluster_size: int = 1) -> Evidence:
        """Without the junk, unless this is the papers' case: a mean, maximum or percentile over
        the detections of a softmax.
        """
        if evidence.min_cluster_size != min_cluster_size:
            evidence = replace(evidence, min_cluster_size=min_cluster_size)
        found = evidence.samples[0] if evidence.samples else evidence.consensus
        adds_up = self.utility.selector or self.aggregation == "sum"
        if found and not self.utility.keeps_faint and (adds_up or found.probabilities is None):
            return evidence.keeping(lambda each: worth_scoring(each.scores))
        return evidence

    def values(self, evidence: Evidence, min_cluster_size: int = 1) -> Values:
        """All that is kept of an image: its score, unless that depends on the whole pool."""
        evidence, utility = self.prepared(evidence, min_cluster_size), self.utility
        if utility.pooled or utility.selector:
            return [utility.measures[0](evidence)]
        return [np.array(self.score(evidence))]

    def scores(self, pool: list[Floats], labelled: list[Floats], now: Round) -> Floats:
        """(M,), of a utility without a selector."""
        pooled = self.utility.pooled
        scores = pooled(PoolValues(pool, labelled, self.aggregation, now)) if pooled else pool
        return np.array(scores, float)

    def score(self, evidence: Evidence) -> float:
        measures = self.utility.measures
        return sum(aggregate(self.aggregation, each(evidence)) for each in measures) / len(measures)


def find_strategy(name: str, aggregation: str = "auto") -> Strategy:
    """`name` is a utility, a code of the paper, or a utility and aggregation: `bald-max`."""
    utility, _, implied = name.partition("-")
    utility, implied = CODES.get(name, (utility, implied))
    utility = RECOMMENDED if utility == "recommended" else utility
    if utility not in UTILITIES:
        known = ["recommended", *UTILITIES, *CODES]
        raise AldetError(f"There is no utility {name!r}. {suggest(name, known)}")
    own = implied or UTILITIES[utility].aggregation or "mean"
    chosen = own if aggregation == "auto" else aggregation
    if chosen not in AGGREGATIONS:
        raise AldetError(f"There is no aggregation {chosen!r}. {suggest(chosen, AGGREGATIONS)}")
    if implied and implied != chosen and UTILITIES[utility].measures:
        raise AldetError(
            f"The utility {name!r} aggregates by {implied}, but aggregation is {chosen}. "
            f"Set aggregation to auto, or utility to {utility}."
        )
    return Strategy(utility, chosen)
