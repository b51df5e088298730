PYTHON ?= python$(shell cat .python-version)
export PATH := $(CURDIR)/.venv/bin:$(PATH)
# Python compiles what it imports, once. That is quicker than having pip compile everything.
unexport PYTHONDONTWRITEBYTECODE
PIP = .venv/bin/python -m pip install --no-compile

.PHONY: study test lint pytest test-label-studio bench bench-scale bench-gpu install repository

study: install
	.venv/bin/aldet repair
	.venv/bin/dvc repro

test: .venv/installed-test
	$(MAKE) --jobs 2 lint pytest

lint:
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

pytest:
	OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# A real round trip. It needs Chromium, and BCCD: a clone of Shenggan/BCCD_Dataset.
BCCD ?= ../shared/data/bccd
LABEL_STUDIO ?= .venv/label-studio/bin/label-studio
test-label-studio: .venv/installed-test $(LABEL_STUDIO)
	BCCD="$(BCCD)" LABEL_STUDIO="$(LABEL_STUDIO)" .venv/bin/pytest -m label_studio

# Label Studio needs a NumPy that has no build for a later Python, and pip would compile it.
LABEL_STUDIO_PYTHON ?= python3.13
.venv/label-studio/bin/label-studio:
	$(LABEL_STUDIO_PYTHON) -m venv .venv/label-studio
	.venv/label-studio/bin/python -m pip install --no-compile label-studio==1.23.2

# IMAGES is a folder of 1280x720 driving frames. Without one, generated scenes stand in.
IMAGES ?= $(wildcard ../shared/data/bdd100k-native/images)
FRAMES = $(if $(IMAGES),--images "$(IMAGES)")
# The default detector's benchmarks need Pascal VOC and Aquarium, and are skipped without them.
VOC ?= $(wildcard ../shared/data/voc07-half)
AQUARIUM ?= $(wildcard ../shared/data/aquarium)
bench: install
	$(if $(VOC),.venv/bin/python -m benchmarks.trunk "$(VOC)")
	$(if $(VOC),.venv/bin/python -m benchmarks.rounds "$(VOC)")
	$(if $(AQUARIUM),.venv/bin/python -m benchmarks.grid "$(AQUARIUM)")
	.venv/bin/python -m benchmarks.scoring $(FRAMES)
	.venv/bin/python -m benchmarks.training $(FRAMES)
	.venv/bin/python -m benchmarks.ssd $(FRAMES)
	.venv/bin/python -m benchmarks.evaluation

bench-scale: install
	.venv/bin/python -m benchmarks.commands
	.venv/bin/python -m benchmarks.size
	.venv/bin/python -m benchmarks.overhead
	.venv/bin/python -m benchmarks.kills

# Checks the CUDA path, and then times it.
bench-gpu: install
	.venv/bin/python -m benchmarks.agreement
	.venv/bin/python -m benchmarks.parts
	.venv/bin/python -m benchmarks.scoring $(FRAMES) --precision mixed
	.venv/bin/python -m benchmarks.training $(FRAMES)
	.venv/bin/python -m benchmarks.gpu $(FRAMES)

install: .venv/installed repository

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) --requirement requirements.txt --editable .
	touch $@

.venv/installed-test: .venv/installed requirements-test.txt
	$(PIP) --requirement requirements-test.txt
	touch $@

# A zip download has no repository, and DVC needs one. One further up serves, unless it ignores us.
repository:
	@git check-ignore --quiet dvc.yaml 2>/dev/null; [ $$? = 1 ] || [ -e .git ] || { \
		git init --quiet && git add --all && \
		git -c user.name=aldet -c user.email=aldet@localhost commit --quiet -m "Start the study"; }
