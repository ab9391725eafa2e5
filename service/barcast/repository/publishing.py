"""Add versions to a repository and choose which one serves. Every change appears whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from barcast.errors import BarcastError
from barcast.repository.manifest import EXAMPLES_FILE, MANIFEST_FILE, Example, Manifest, Scores
from barcast.repository.store import MODEL_NAME, POINTER_FILE, Pointer, open_version, version_numbers
from barcast.repository.triton_config import CONFIG_FILE, triton_config
from barcast.repository.versions import EXAMPLES, ModelVersion, checksum, scores_path


def check_name(name: str) -> None:
    if not MODEL_NAME.fullmatch(name):
        raise BarcastError(
            f"{name!r} cannot name a model. Use up to 64 lower-case letters, digits, '_' and '-'."
        )


def write_whole(path: Path, content: bytes) -> None:
    """Replace a file so that a reader, or a crash, finds the old bytes or the new."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def staged(
    repo: Path, name: str, manifest: Manifest, files: Mapping[str, bytes], examples: Sequence[Example]
) -> Iterator[ModelVersion]:
    """A complete version in a hidden folder, to be checked and scored before `publish`.

    Whatever has not been published when the block ends is removed.
    """
    check_name(name)
    contents = {**files, EXAMPLES_FILE: EXAMPLES.dump_json(list(examples))}
    manifest = manifest.model_copy(update={"checksums": {f: checksum(c) for f, c in contents.items()}})
    contents[MANIFEST_FILE] = manifest.model_dump_json(indent=2).encode() + b"\n"
    repo.mkdir(parents=True, exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix=".staged-", dir=repo))
    try:
        number = _next_number(repo / name, manifest)
        folder = stage / name / str(number)
        folder.mkdir(parents=True)
        for file, content in contents.items():
            write_whole(folder / file, content)
        yield ModelVersion.open(name, number, folder)
    finally:
        shutil.rmtree(stage)


def publish(repo: Path, version: ModelVersion, scores: Scores) -> ModelVersion:
    """Move a staged version into the repository. Only a name's first version serves at once."""
    model_folder, stage = repo / version.name, version.folder.parent
    folder = model_folder / str(version.number)
    write_whole(scores_path(version.folder), scores.model_dump_json(indent=2).encode() + b"\n")
    if model_folder.exists():
        if folder.exists():
            raise BarcastError(f"{version} was published by another process meanwhile. Run this again.")
        version.folder.rename(folder)
        scores_path(version.folder).replace(scores_path(folder))
    else:
        write_whole(
            stage / CONFIG_FILE, triton_config(version.name, version.manifest, "onnxruntime").encode()
        )
        write_pointer(stage, Pointer(version=version.number))
        stage.rename(model_folder)
    return ModelVersion.open(version.name, version.number, folder)


def write_pointer(model_folder: Path, pointer: Pointer) -> None:
    write_whole(model_folder / POINTER_FILE, pointer.model_dump_json().encode() + b"\n")


def _next_number(model_folder: Path, manifest: Manifest) -> int:
    if not model_folder.exists():
        return 1
    serving = open_version(model_folder).manifest
    if (serving.inputs, serving.outputs) != (manifest.inputs, manifest.outputs):
        raise BarcastError(
            f"The versions of {model_folder.name} have other inputs or outputs than this model, and Triton "
            "allows one shape per name. Give it another name with --name."
        )
    return version_numbers(model_folder)[-1] + 1
