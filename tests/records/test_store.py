"""The folder of stored features."""

import os
import time

import pytest

from aldet.records.errors import AldetError
from aldet.runtime.store import IN_USE, Store

KEYS = [f"{n:016x}" for n in range(8)]
ENTRY = bytes(1000)


@pytest.fixture(autouse=True)
def room_for_three(tmp_path, monkeypatch):
    monkeypatch.setenv("ALDET_FEATURES", str(tmp_path))
    monkeypatch.setenv("ALDET_FEATURES_GB", "0.0000035")
    monkeypatch.setattr("aldet.runtime.store.LEAVE_FREE", 0)


def leave_idle(*paths):
    for number, path in enumerate(paths):
        used = time.time() - 2 * IN_USE + number
        os.utime(path, (used, used))


def held():
    return [number for number, key in enumerate(KEYS) if Store().path(key).exists()]


def test_the_longest_unused_entries_make_room():
    store = Store()
    for key in KEYS[:3]:
        store.write(key, ENTRY)
    leave_idle(*map(store.path, KEYS[:3]))
    assert store.use(KEYS[0]).read_bytes() == ENTRY
    store.write(KEYS[3], ENTRY)
    assert held() == [0, 2, 3]
    assert not store.use(KEYS[1]).exists()


def test_entries_in_use_stay_and_the_limit_holds_for_several_writers():
    stores = [Store(), Store()]
    for number, key in enumerate(KEYS):
        stores[number % 2].write(key, ENTRY)
    assert held() == [0, 1, 2]


def test_only_its_own_files_are_ever_deleted(tmp_path):
    foreign = [tmp_path / name for name in ("notes.txt", "my.aldet-features", KEYS[0])]
    left_by_a_kill = tmp_path / f".partial-7-{KEYS[7]}.aldet-features"
    for path in [*foreign, left_by_a_kill]:
        path.write_bytes(ENTRY * 3)
    leave_idle(*foreign, left_by_a_kill)
    Store().write(KEYS[0], ENTRY)
    assert held() == [0]
    Store().clear()
    assert set(tmp_path.iterdir()) == set(foreign)


def test_a_limit_of_zero_stores_nothing_and_a_wrong_one_is_refused(monkeypatch):
    monkeypatch.setenv("ALDET_FEATURES_GB", "0")
    Store().write(KEYS[0], ENTRY)
    assert held() == []
    monkeypatch.setenv("ALDET_FEATURES_GB", "20GB")
    with pytest.raises(AldetError, match="Give a number"):
        Store()


def test_a_store_that_cannot_be_written_is_still_read(monkeypatch):
    def refuse(*_):
        raise PermissionError

    Store().write(KEYS[0], ENTRY)
    monkeypatch.setattr(os, "utime", refuse)
    monkeypatch.setattr("pathlib.Path.write_bytes", refuse)
    Store().write(KEYS[1], ENTRY)
    assert (Store().use(KEYS[0]).read_bytes(), held()) == (ENTRY, [0])
