PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: study test bench install

study: install
	.venv/bin/dvc repro

test: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/pytest

# IMAGES is a folder of 1280x720 driving frames. Without one, generated scenes stand in.
IMAGES ?= $(wildcard ../shared/data/bdd100k-native/images)
bench: install
	.venv/bin/python -m benchmarks.scoring $(if $(IMAGES),--images "$(IMAGES)")

install: .venv/installed | .git

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --requirement requirements.txt --editable .
	touch $@

# A zip download has no repository, and DVC needs one with a commit.
.git:
	git init --quiet
	git add --all
	git -c user.name=aldet -c user.email=aldet@localhost commit --quiet --message "Start the study"
