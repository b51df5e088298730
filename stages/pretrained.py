"""model.weights -> aldet-build/pretrained.safetensors."""

from aldet.study.pretrained import pretrained
from stages.entry import run

run(pretrained)
