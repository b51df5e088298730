"""`aldet audit`, from Python. docs/audit.md gives the arguments."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from aldet.audit.comparison import Comparison
from aldet.audit.cross_validation import cross_validate
from aldet.audit.defaults import FOLDS, REVIEWED
from aldet.audit.folder import write_review, write_table
from aldet.audit.from_file import read_found
from aldet.audit.labelled import read_labelled
from aldet.audit.ranking import rank_suspects
from aldet.audit.suspects import Suspect
from aldet.datasets.detections import DetectionOptions
from aldet.datasets.raw import ClassNumbers, ImageIds, Notes, RowLayout
from aldet.datasets.recognise import PRE_LABELS
from aldet.labelling.arguments import Place, Places, as_path, as_paths, model_choice
from aldet.labelling.detected import write_coco
from aldet.labelling.folder import local_files_url
from aldet.labelling.staging import staged
from aldet.records.errors import AldetError

LEAST_AGREEMENT = 0.2  # below this, the detections may have been misread


@dataclass(frozen=True)
class Audit:
    suspects: list[Suspect]  # the worst first
    reviewed: list[str]  # the images that have a picture and a task
    images: int  # that were audited
    agreement: float  # the share of the labels that the detector finds, with their class
    notes: list[str]


def audit(
    labels: Places,
    out: Place,
    *,
    images: int = REVIEWED,
    detections: Place | None = None,
    detector: Place | None = None,
    folds: int | None = None,
    params: Place | None = None,
    plugin: Place | None = None,
    image_folders: Places = (),
    class_map: Mapping[str, str] | None = None,
    detector_classes: Place | None = None,
    class_numbers: ClassNumbers | None = None,
    image_ids: ImageIds | None = None,
    rows: RowLayout | None = None,
    image_url: str | None = None,
    seed: int = 0,
) -> Audit:
    """Write the likely errors in `labels` to the new folder `out`."""
    if detections and (detector or params or folds):
        raise AldetError(
            "With --detections nothing is trained. Leave out --detector, --params and --folds."
        )
    if not detections and (detector_classes or class_numbers or image_ids or rows):
        raise AldetError(
            "--detector-classes, --class-numbers, --image-ids and --rows need --detections."
        )
    if images < 1 or (folds is not None and folds < 2):
        raise AldetError("--images must be 1 or more, and --folds 2 or more.")
    paths, out, notes = as_paths(labels), Path(out).expanduser().resolve(), Notes()
    if not paths:
        raise AldetError("Give the labels to audit.")
    if any(out.is_relative_to(path.resolve()) for path in paths):
        raise AldetError(f"{out} would be read as part of the labels. Give a folder outside them.")
    choice = model_choice(None, detector, params, plugin, class_map, seed)
    with staged(out) as (scratch, work):
        scratch.mkdir()
        folders = as_paths(image_folders)
        labelled = read_labelled(paths, folders, choice.class_map, out, not detections, notes)
        if file := as_path(detections):
            reading = DetectionOptions(
                class_map or {}, as_path(detector_classes), class_numbers, image_ids, rows
            )
        else:
            file, reading = scratch / PRE_LABELS[0], DetectionOptions()
            write_coco(file, cross_validate(labelled, choice, folds or FOLDS, work, notes))
        comparison = Comparison(labelled.labels, read_found(file, labelled, reading, notes))
        _refuse_misread(comparison, file, notes)
        suspects = rank_suspects(comparison)
        write_table(scratch / "suspects.csv", suspects)
        url = image_url.rstrip("/") + "/" if image_url else local_files_url(out)
        reviewed = write_review(scratch, labelled, suspects, images, url)
    return Audit(suspects, reviewed, len(labelled.frames), comparison.agreement, notes.lines())


def _refuse_misread(comparison: Comparison, file: Path, notes: Notes) -> None:
    """With the classes one off, every label would seem to have the wrong one."""
    flags = {f"--{option.replace('_', '-')}" for option, _ in notes.other_readings}
    if flags and comparison.agreement < LEAST_AGREEMENT:
        raise AldetError(
            f"As it was read, {file} agrees with only {comparison.agreement:.0%} of the labels. "
            f"Say how to read it, with {' or '.join(sorted(flags))}."
        )
