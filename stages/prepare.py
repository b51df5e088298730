"""The raw data -> aldet-build/manifest.json, which has no labels, and aldet-build/labels."""

from aldet.study.prepare import prepare
from stages.entry import run

run(prepare)
