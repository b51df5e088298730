"""Training again from the pretrained weights, on the labels paid for so far."""

import shutil

from aldet.records.files import replacing, save
from aldet.records.images import ImageSet
from aldet.study.folder import Study, Training, say


def train(study: Study, cycle: int) -> None:
    model, record = study.model_file(cycle), study.training_file(cycle)
    shutil.rmtree(model.parent, ignore_errors=True)  # a failure must not leave an older model
    labelled = study.labelled(cycle)
    if not labelled.added:
        save(record, Training([], 0.0))
        return

    # A run that has ended passes through here without waiting for torch.
    from aldet.detectors.checkpoint import load_weights, save_detector
    from aldet.training.loop import Lesson, train_model

    images, work = ImageSet(study.data, labelled.images), study.workspace("train", cycle)
    lesson = Lesson(images, study.paid(cycle), study.settings.train, labelled.effort, work)
    weights = load_weights(study.built("pretrained.safetensors"))
    seeds = study.seed(cycle, "start"), study.seed(cycle, "train")
    detector, history = train_model(study.design(), weights, lesson, seeds)
    losses, seconds = [round(loss, 4) for loss in history.losses], history.seconds
    parameters = sum(parameter.numel() for parameter in detector.parameters())
    with replacing(model.parent) as folder:
        save_detector(folder / model.name, detector)
        save(folder / record.name, Training(losses, seconds, parameters))
    say(cycle, f"trained on {len(images):,} images for {len(losses):,} steps in {seconds:.1f} s")
