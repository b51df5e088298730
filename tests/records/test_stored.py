"""Files of format 1, as version 0.1.0 wrote them for generated scenes, must open whole."""

import json
from pathlib import Path

import msgspec
import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

from aldet.detectors.checkpoint import load_detector
from aldet.detectors.inference import detect
from aldet.labelling.batch import Batch
from aldet.records.files import load
from aldet.records.results import Run
from aldet.report.arms import group
from aldet.report.verdicts import judge
from aldet.study.folder import Selection
from aldet.study.settings import load_settings

STORED = Path(__file__).parents[1] / "stored/format1"


@pytest.mark.parametrize(
    ("name", "kind"), [("run.json", Run), ("c01.json", Selection), ("batch.json", Batch)]
)
def test_a_record_keeps_every_value(name, kind):
    again = json.loads(msgspec.json.encode(load(STORED / name, kind)))
    stored = json.loads((STORED / name).read_bytes())
    assert {key: again.get(key) for key in stored} | {"format": 1} == stored


def test_a_run_can_be_judged():
    (verdict,) = judge(group([(load(STORED / "run.json", Run), "")]))
    assert list(verdict.area) == ["images", "boxes"]


def test_settings_mean_what_they_meant():
    s = load_settings(STORED / "params.yaml")
    assert (s.acquire.unit, s.model.precision, s.train.micro_batch) == ("images", "float32", 4)


def test_a_model_detects(finished):
    detector = load_detector(STORED / "model.safetensors")
    assert_close(detector.state_dict(), load_file(STORED / "model.safetensors"))
    assert len(next(detect(detector, finished.images("val"))).boxes)
