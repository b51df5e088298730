"""A study runs only on the library that it names."""

import shutil

import pytest

from aldet.commands.init import upgrade
from aldet.records.errors import AldetError
from aldet.study.folder import Study
from tests.making import checkout, commit, shell
from tests.writers import put


@pytest.mark.parametrize("pin", ["0.2.9 {code}", "{version} 0123456789abcdef", ""])
def test_another_version_or_other_code_is_refused_until_the_upgrade(tmp_path, pin):
    file = checkout(tmp_path) / "aldet-version"
    version, code = file.read_text().split()
    put(file, pin.format(version=version, code=code))
    with pytest.raises(AldetError, match="run `aldet upgrade`"):
        Study.open(tmp_path)
    assert upgrade(tmp_path) == ["aldet-version"]
    assert Study.open(tmp_path).settings.seed == 0
    assert upgrade(tmp_path) == []


def test_a_pin_may_be_saved_on_windows(tmp_path):
    file = checkout(tmp_path) / "aldet-version"
    file.write_text(file.read_text(), "utf-8-sig", newline="\r\n")
    assert Study.open(tmp_path).settings.seed == 0


def test_a_study_with_its_own_library_is_never_mixed_with_this_one(tmp_path):
    checkout(tmp_path)
    for name in ("aldet-version", "plugins.py"):
        (tmp_path / name).unlink()
    for name in ("aldet/__init__.py", "dvc.yaml", ".gitignore", ".dvc/config"):
        put(tmp_path / name, "old = 1\n")
    with pytest.raises(AldetError, match="python -m aldet"):
        Study.open(tmp_path)
    with pytest.raises(AldetError, match="git rm -r aldet"):
        upgrade(tmp_path)
    shutil.rmtree(tmp_path / "aldet")
    with pytest.raises(AldetError, match=r"Commit them first:\n.*dvc\.yaml"):
        upgrade(tmp_path)
    commit(tmp_path)
    assert upgrade(tmp_path) == [".gitignore", "aldet-version", "dvc.yaml", "plugins.py"]
    assert shell(tmp_path, "git", "check-ignore", "old = 1", "aldet-build/a").count("\n") == 2
    assert "deps: [aldet-version," in (tmp_path / "dvc.yaml").read_text()
