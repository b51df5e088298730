"""Training again from the pretrained weights, on the labels paid for so far."""

import shutil

from aldet.detectors.model import Model
from aldet.records.checkpoint import Checkpoint
from aldet.records.files import replacing, save
from aldet.records.images import ImageSet
from aldet.study.folder import Study, Training, say
from aldet.training.job import TrainingJob


def train(study: Study, cycle: int) -> None:
    model, record = study.model_file(cycle), study.training_file(cycle)
    shutil.rmtree(model.parent, ignore_errors=True)  # a failure must not leave an older model
    labelled = study.labelled(cycle)
    if not labelled.added:
        save(record, Training([], 0.0))
        return

    study.clear_other_scratch("train", cycle)
    images = ImageSet(study.data, labelled.images)
    job = TrainingJob(
        images,
        study.labels(cycle),
        study.settings.train,
        seed=study.seed(cycle, "train"),
        init_seed=study.seed(cycle, "start"),
        epoch_size=labelled.epoch_size,
        scratch=study.scratch("train", cycle),
    ).offering(study.images("pool").without(images.ids))
    start = Checkpoint.load(study.built("pretrained.safetensors"))
    trained = Model.train(study.model_settings(), start, job)
    losses, seconds = [round(loss, 4) for loss in job.history.losses], job.history.seconds
    with replacing(model.parent) as folder:
        trained.checkpoint.save(folder / model.name)
        save(
            folder / record.name, Training(losses, seconds, trained.parameters, job.history.device)
        )
    say(cycle, f"trained on {len(images):,} images in {seconds:.1f} s")
