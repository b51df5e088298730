"""What a run's results rest on, apart from its settings."""

from pathlib import Path

from aldet.records.results import Fingerprint
from aldet.runtime.digests import LIBRARY, code_digest, digest
from aldet.study.folder import Study

SHARED_BY_STRATEGIES = ("datasets", "detectors", "evaluation", "records", "study", "training")


def fingerprint(study: Study, library: Path = LIBRARY) -> Fingerprint:
    """It needs the outputs of `prepare` and `pretrained`."""
    labels = [study.labels_file(split) for split in ("pool", "val", "test")]
    return Fingerprint(
        data=digest(*(path.read_bytes() for path in [study.built("manifest.json"), *labels])),
        weights=digest(study.built("pretrained.safetensors").read_bytes()),
        code=code_digest(SHARED_BY_STRATEGIES, library),
        strategies=code_digest(["acquisition"], library),
    )
