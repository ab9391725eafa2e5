"""Find models by name in a user's repository and among the starter models."""

import re
from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter

from barcast.errors import Code, Refusal
from barcast.repository.versions import ModelVersion, parse, read_bytes

DEFAULT_MODEL = "samformer"
POINTER_FILE = "serving.json"

MODEL_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
"""Lower case only, so that a repository means the same on Windows and Linux."""

_PACKAGE = Path(__file__).resolve().parents[1]
STARTER_MODELS = _PACKAGE / "starter_models"
if not STARTER_MODELS.is_dir():  # a source checkout, where the wheel's copy has not been made
    STARTER_MODELS = _PACKAGE.parents[1] / "model_repo"


class Pointer(BaseModel):
    """Which version of a model is in service."""

    version: int = Field(ge=1)
    earlier: list[int] = []
    """The versions that served before it, latest last."""
    shadow: int | None = Field(default=None, ge=1)
    """A candidate that is scored on live requests, and answers none."""


_POINTER = TypeAdapter(Pointer)


def read_pointer(model_folder: Path) -> Pointer:
    path = model_folder / POINTER_FILE
    return parse(_POINTER, read_bytes(path), path)


def version_numbers(model_folder: Path) -> list[int]:
    return sorted(int(p.name) for p in model_folder.iterdir() if re.fullmatch("[1-9][0-9]*", p.name))


class Store:
    """Repositories searched in order: a model in an earlier one replaces its namesake in a later one."""

    def __init__(self, *roots: Path) -> None:
        self.roots = roots

    @classmethod
    def with_starters(cls, repo: Path) -> "Store":
        return cls(repo, STARTER_MODELS)

    def folders(self) -> dict[str, Path]:
        """Each model's folder, by name."""
        found = {
            pointer.parent.name: pointer.parent
            for root in reversed(self.roots)
            for pointer in root.glob(f"*/{POINTER_FILE}")
            if MODEL_NAME.fullmatch(pointer.parent.name)
        }
        return dict(sorted(found.items()))

    def folder(self, name: str) -> Path:
        """A caller's text is only ever compared with names on disk; it never becomes part of a path."""
        folders = self.folders()
        if name not in folders:
            raise unknown_model(name, list(folders))
        return folders[name]

    def open(self, name: str, number: int | None = None) -> ModelVersion:
        return open_version(self.folder(name), number)


def open_version(model_folder: Path, number: int | None = None) -> ModelVersion:
    """A given version or, by default, the one in service."""
    if number is None:
        number = read_pointer(model_folder).version
    elif number not in (numbers := version_numbers(model_folder)):
        raise Refusal(
            Code.UNKNOWN_MODEL,
            f"{model_folder.name} has no version {number}. Its versions are {', '.join(map(str, numbers))}.",
        )
    return ModelVersion.open(model_folder.name, number, model_folder / str(number))


def unknown_model(name: str, names: list[str]) -> Refusal:
    return Refusal(Code.UNKNOWN_MODEL, f"There is no model {name!r}. The models are {', '.join(names)}.")
