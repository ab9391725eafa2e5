"""Derive a Triton model repository from stored models."""

from collections.abc import Iterator
from pathlib import Path

from barcast.errors import BarcastError
from barcast.repository.manifest import ONNX_FILE
from barcast.repository.publishing import write_whole
from barcast.repository.store import POINTER_FILE, open_version, version_numbers
from barcast.repository.triton_config import CONFIG_FILE, Backend, triton_config
from barcast.repository.versions import ModelVersion


def _torchscript(version: ModelVersion) -> bytes:
    from barcast.training.export import Frozen, load_network  # the onnx target works without torch

    return Frozen(load_network(version)).torchscript()


_TARGETS: dict[str, tuple[Backend, str]] = {
    "torchscript": ("pytorch", "model.pt"),
    "onnx": ("onnxruntime", ONNX_FILE),
}


def export_model(model_folder: Path, out: Path, target: str) -> Iterator[ModelVersion]:
    """Write every kept version, since a request may name any of them, and yield each as it is done."""
    backend, file = _TARGETS[target]
    exported = out / model_folder.name
    if (exported / POINTER_FILE).exists():
        raise BarcastError(f"{out} holds stored models, which an export must not change. Give another --out.")
    for number in version_numbers(model_folder):
        version = open_version(model_folder, number)
        content = _torchscript(version) if target == "torchscript" else version.read(ONNX_FILE)
        (exported / str(number)).mkdir(parents=True, exist_ok=True)
        _write_if_changed(exported / str(number) / file, content)
        yield version
    config = triton_config(model_folder.name, open_version(model_folder).manifest, backend)
    _write_if_changed(exported / CONFIG_FILE, config.encode())


def _write_if_changed(path: Path, content: bytes) -> None:
    """A Triton that polls this folder reloads whatever has a new modification time."""
    if not path.exists() or path.read_bytes() != content:
        write_whole(path, content)
