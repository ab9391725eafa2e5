import os

import pytest

from barcast.errors import BarcastError
from barcast.repository.whole import write_folder, write_whole


def test_of_two_writers_at_once_one_is_told_and_the_others_folder_is_whole(tmp_path, monkeypatch):
    def overtaken(_):
        monkeypatch.undo()
        write_folder(tmp_path / "1", {"a": b"second", "b": b"second"})

    monkeypatch.setattr(os, "fsync", overtaken)
    with pytest.raises(BarcastError, match="Another command"):
        write_folder(tmp_path / "1", {"a": b"first", "b": b"first"})
    assert [path.read_bytes() for path in tmp_path.glob("*/*")] == [b"second", b"second"]


def test_every_file_and_name_reaches_the_disk_before_the_rename_and_the_rename_after(tmp_path, monkeypatch):
    model, synced = tmp_path / "model", set()
    monkeypatch.setattr(os, "fsync", lambda opened: synced.add((os.fstat(opened).st_ino, model.exists())))
    write_folder(model, {"1/a": b"", "b": b""})
    before = {(path.stat().st_ino, False) for path in (model, *model.rglob("*"))}
    assert synced == before | {(tmp_path.stat().st_ino, True)}


def test_a_pipe_or_a_device_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(BarcastError, match="not an ordinary file"):
        write_whole(tmp_path / "pipe", b"")
    assert (tmp_path / "pipe").is_fifo()


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(BarcastError, match="plots does not exist"):
        write_whole(tmp_path / "plots" / "forecast.png", b"")
