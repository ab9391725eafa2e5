"""Each peer's own pip environment, made once."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import click

from tests.support.triton import BACKEND_PYTHON

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / ".tools_cache" / "peers"

_AS_OURS = ("numpy", "onnxruntime", "pydantic", "tzdata", "msgspec", "uvloop", "httptools")
"""What the shared work imports, the decoder and the quick event loop, at the versions that barcast has."""
_PINS = {
    "mosec": ("mosec==0.9.8",),
    # These are only ever pre-releases, which pip cannot resolve unaided.
    "mlserver": (
        "mlserver==1.7.1",
        *(f"opentelemetry-instrumentation-{n}==0.60b1" for n in ("fastapi", "grpc")),
    ),
    "litserve": ("litserve==0.2.19",),
    "bentoml": ("bentoml==1.4.40",),
    "fastapi": ("fastapi==0.171.0", "uvicorn==0.59.1"),
}
PEERS = tuple(_PINS)


def python_for(peer):
    """Installs only if the requirements differ from those of the last install that finished."""
    folder = FOLDER / peer
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    wanted = [*_PINS[peer], *(f"{name}=={version(name)}" for name in _AS_OURS)]
    if not installed.exists() or installed.read_text().split() != wanted:
        click.echo(f"Installing {peer} in {folder}", err=True)
        base = BACKEND_PYTHON if peer == "mlserver" else sys.executable  # it supports no Python after 3.12
        subprocess.run([base, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *wanted], check=True)
        installed.write_text("\n".join(wanted))
    return python
