"""Playing the annotator, then training again from the pretrained weights."""

import time

from aldet.records.files import save
from aldet.records.labels import Labels
from aldet.study.folder import Study, Training, say


def train(study: Study, cycle: int) -> None:
    study.model_file(cycle).unlink(missing_ok=True)  # a failure must not leave an older model
    selection = study.selection(cycle)
    if not selection.batch:
        save(study.training_file(cycle), Training([], 0.0))
        return

    # A run that has ended passes through here without waiting for torch.
    from aldet.detectors.checkpoint import load_weights, save_detector
    from aldet.training.loop import train_model

    began = time.perf_counter()
    ids = sorted(selection.labelled)  # the order in which they were chosen must not matter
    images = study.images("pool").only(ids)
    labels = Labels.load(study.labels_file("pool")).only(ids)
    weights = load_weights(study.built("pretrained.safetensors"))
    seeds = study.seed(cycle, "start"), study.seed(cycle, "train")
    detector, losses = train_model(
        study.design(), weights, images, labels, study.settings.train, seeds
    )
    save_detector(study.model_file(cycle), detector)
    seconds = time.perf_counter() - began
    parameters = sum(parameter.numel() for parameter in detector.parameters())
    save(study.training_file(cycle), Training([round(x, 4) for x in losses], seconds, parameters))
    say(cycle, f"trained on {len(ids):,} images for {len(losses):,} steps in {seconds:.1f} s")
