"""What a run's results rest on, apart from its settings."""

from aldet.acquisition.strategies import find_strategy
from aldet.records.results import Fingerprint
from aldet.runtime.digests import digest
from aldet.study.code import detector_digest, shared_digest, strategy_digest
from aldet.study.folder import Study


def fingerprint(study: Study) -> Fingerprint:
    """It needs the outputs of `prepare` and `pretrained`."""
    settings = study.settings
    labels = [study.labels_file(split) for split in ("pool", "val", "test")]
    return Fingerprint(
        data=digest(*(path.read_bytes() for path in [study.built("manifest.json"), *labels])),
        weights=digest(study.built("pretrained.safetensors").read_bytes()),
        code=shared_digest(),
        strategies=strategy_digest(find_strategy(settings.utility, settings.aggregation)),
        detector=detector_digest(settings.model.detector),
    )
