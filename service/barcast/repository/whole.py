"""Write a file or a folder so that a reader, or a crash, finds all of it or none."""

import glob
import os
import secrets
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from barcast.errors import BarcastError

_RENAME_TRIES, _RENAME_PAUSE_SECONDS = 40, 0.05


def write_whole(path: Path, content: bytes) -> None:
    """The old bytes, if there are any, stay until the new replace them."""
    if path.exists() and not path.is_file():
        raise BarcastError(f"{path} is not an ordinary file. Give another path.")
    with _in_hiding(path) as partial:
        _write(partial, content)


def write_folder(path: Path, files: Mapping[str, bytes]) -> None:
    """A new folder. A file's name may begin with one subfolder, as in `1/model.onnx`."""
    with _in_hiding(path) as partial:
        folders = sorted({partial, *((partial / name).parent for name in files)})
        for folder in folders:
            folder.mkdir()
        for name, content in files.items():
            _write(partial / name, content)
        for folder in folders:
            _sync_names(folder)


@contextmanager
def _in_hiding(path: Path) -> Iterator[Path]:
    """A hidden place beside `path`, which becomes `path` when the block ends."""
    if not path.parent.is_dir():
        raise BarcastError(f"The folder {path.parent} does not exist.")
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    for leftover in list(path.parent.glob(f".{glob.escape(path.name)}.{'?' * 8}.partial")):
        # Moved first: if its writer is still alive, that one fails, and cannot put half of it in place.
        with suppress(OSError):
            _remove(leftover.rename(partial))
    try:
        yield partial
        _rename(partial, path)
        _sync_names(path.parent)
    except FileNotFoundError:
        raise BarcastError(f"Another command is writing {path} too. Run this again after it.") from None
    finally:
        _remove(partial)


def _write(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _sync_names(folder: Path) -> None:
    """Or a power cut could undo a finished rollback. Windows and some network drives refuse to do it."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _rename(partial: Path, path: Path) -> None:
    """Windows refuses while either is open, as when a gateway reads a pointer or a virus scanner a model."""
    for _ in range(_RENAME_TRIES):
        try:
            partial.replace(path)
            return
        except PermissionError:
            time.sleep(_RENAME_PAUSE_SECONDS)
    raise BarcastError(f"{path} is read-only, or open in another program. Close it, and run this again.")


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
