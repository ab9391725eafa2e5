"""Change which version of a model serves. A version is loaded and checked before the pointer moves to it."""

from pathlib import Path

from barcast.errors import BarcastError
from barcast.repository.publishing import write_pointer
from barcast.repository.store import Pointer, Store, open_version, read_pointer, version_numbers
from barcast.repository.versions import ModelVersion
from barcast.serving.local import LocalModel


def promote(repo: Path, name: str, number: int | None) -> ModelVersion:
    folder = _own_folder(repo, name)
    pointer, number = read_pointer(folder), number or version_numbers(folder)[-1]
    earlier = pointer.earlier if number == pointer.version else [*pointer.earlier, pointer.version]
    return _point_at(folder, Pointer(version=number, earlier=earlier))


def roll_back(repo: Path, name: str) -> ModelVersion:
    folder = _own_folder(repo, name)
    pointer = read_pointer(folder)
    if not pointer.earlier:
        raise BarcastError(f"No version of {name} served before version {pointer.version}.")
    return _point_at(folder, Pointer(version=pointer.earlier[-1], earlier=pointer.earlier[:-1]))


def _own_folder(repo: Path, name: str) -> Path:
    folder = Store(repo).folders().get(name)
    if folder is None:
        raise BarcastError(f"{repo} holds no model {name!r}. The starter models have one version each.")
    return folder


def _point_at(folder: Path, pointer: Pointer) -> ModelVersion:
    version = open_version(folder, pointer.version)
    LocalModel(version)
    write_pointer(folder, pointer)
    return version
