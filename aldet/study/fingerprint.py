"""What a run's results rest on, apart from its settings."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from aldet.records.results import Fingerprint
from aldet.study.folder import Study

LIBRARY = Path(__file__).parents[1]
SHARED_BY_STRATEGIES = ("datasets", "detectors", "evaluation", "records", "study", "training")


def fingerprint(study: Study, library: Path = LIBRARY) -> Fingerprint:
    """It needs the outputs of `prepare` and `pretrained`."""
    labels = [study.labels_file(split) for split in ("pool", "val", "test")]
    return Fingerprint(
        data=_digest(path.read_bytes() for path in [study.built("manifest.json"), *labels]),
        weights=_digest([study.built("pretrained.safetensors").read_bytes()]),
        code=_code(library, SHARED_BY_STRATEGIES),
        strategies=_code(library, ["acquisition"]),
    )


def _code(library: Path, packages: Iterable[str]) -> str:
    files = sorted(path for package in packages for path in (library / package).rglob("*.py"))
    return _digest(path.read_text("utf-8").encode() for path in files)  # whatever the line ends


def _digest(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:16]
