"""What was compared: the detector, the settings and the version."""

import json
from pathlib import PurePath

from aldet.records.results import Run
from aldet.report.fairness import FREE, flatten, is_ceiling
from aldet.report.results_table import Table

_HIDDEN = (*FREE, "data.linked")


def summary(runs: list[Run]) -> Table:
    rows = [
        ["Data", _each([run.data for run in runs])],
        ["Pool", _each([f"{r.pool_images:,} images, {r.pool_boxes:,} boxes" for r in runs])],
        ["Measured on", _each([_measured_on(run) for run in runs])],
        ["Detector", _each([_detector(run) for run in runs])],
        ["Budget", _each([_budget(run) for run in runs])],
        ["Trained on", _each([run.device or "not recorded" for run in runs])],
        ["Version", _each([_version(run) for run in runs])],
    ]
    return Table("Set-up", ["Item", "Value"], rows, numeric=False)


def settings(runs: list[Run]) -> Table:
    """Without the paths, which would tell the page's readers about someone's disk."""
    flat = [flatten(run.settings) for run in runs]
    keys = dict.fromkeys(key for each in flat for key in each if not key.startswith(_HIDDEN))
    rows = [
        [key, _each([json.dumps(each[key], ensure_ascii=False) for each in flat if key in each])]
        for key in keys
    ]
    return Table("Settings", ["Setting", "Value"], rows, numeric=False)


def _each(values: list[str]) -> str:
    """A sweep has several."""
    return "; ".join(dict.fromkeys(values))


def _measured_on(run: Run) -> str:
    of, boxes = run.settings["evaluate"], run.cycles[-1].evaluation.overall.boxes
    return f"the {of['split']} split, {boxes:,} boxes, by the {of.get('metric', 'coco')} metric"


def _detector(run: Run) -> str:
    model = run.settings["model"]
    parts = [model.get("detector", "faster_rcnn")]  # the only one in format 1
    for key in ("backbone", "weights"):
        if model.get(key):
            parts.append(f"{key} {PurePath(model[key]).name}")
    if isinstance(size := model.get("image_size"), list):
        parts.append(f"{' x '.join(map(str, size))} pixels")
    return ", ".join(parts)


def _budget(run: Run) -> str:
    acquire, cycles = run.settings["acquire"], len(run.settings["cycles"])
    if is_ceiling(run):
        return "the whole pool"
    unit = acquire.get("unit", "images")
    first = f"{acquire['first']:,.10g} {'in money' if unit == 'money' else unit}"
    return f"{first}, then {cycles} x {acquire['batch']:,.10g}"


def _version(run: Run) -> str:
    return f"aldet {run.version or 'of an unrecorded version'}, code {run.fingerprint.code}"
