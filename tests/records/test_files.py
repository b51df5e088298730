import pytest

from aldet.datasets.raw import RawBox
from aldet.records.errors import AldetError
from aldet.records.files import load, replacing, save
from aldet.records.labels import Labels
from aldet.records.results import Run
from benchmarks.made_up import made_up_run
from tests.making import labels_of


def test_a_run_opens_as_it_was_saved(tmp_path):
    run = made_up_run("bald", 0, [0.1, 0.2])
    save(tmp_path / "run.json", run)
    assert load(tmp_path / "run.json", Run) == run


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text('{"format": 99}')
    with pytest.raises(AldetError, match="Upgrade aldet"):
        load(tmp_path / "run.json", Run)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), replacing(path) as scratch:
        scratch.write_text("ne")
        raise OSError("the disk is full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_stored_labels_give_a_subset_in_the_order_asked_for(tmp_path):
    labels = labels_of(
        [RawBox("a", (0, 0, 1, 1), occluded=True)],
        [],
        [RawBox("b", (0, 0, 2, 2)), RawBox("a", (0, 0, 3, 3), crowd=True)],
        attributes=[{"weather": "clear"}, {}, {"weather": "rainy"}],
    )
    labels.save(tmp_path / "labels.npz")
    subset = Labels.load(tmp_path / "labels.npz").only(["i2", "i1", "i0"])
    assert subset.attributes == {"weather": ["rainy", None, "clear"]}
    assert subset.flags["occluded"].tolist() == [-1, -1, 1]
    assert [subset.targets(i)[1].tolist() for i in range(3)] == [[1], [], [0]]
