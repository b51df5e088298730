import os
import shutil
import sys
import tempfile
from dataclasses import replace

import pytest

os.environ["CUDA_VISIBLE_DEVICES"] = ""  # equal bits are promised on the CPU alone
STORE = tempfile.TemporaryDirectory()  # never the store of whoever runs the tests
os.environ["ALDET_FEATURES"] = STORE.name
SLOWEST = ("test_pipeline.py", "test_grid.py", "test_machines.py", "test_protocols.py")


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that no core idles while the other finishes one."""
    items.sort(key=lambda item: item.path.name not in SLOWEST)


@pytest.fixture(autouse=True)
def only_built_in_entries():
    yield
    if plugins := sys.modules.get("aldet.plugins"):
        plugins.unload_plugins()


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A tiny study that has run in this process. Tests must copy it before changing it."""
    from aldet.study.folder import Study
    from aldet.study.run import run_study
    from tests.making import tiny_settings

    study = Study(tmp_path_factory.mktemp("study"), tiny_settings())
    run_study(study)
    return study


@pytest.fixture
def copy(finished, tmp_path):
    return replace(finished, root=shutil.copytree(finished.root, tmp_path / "copy"))
