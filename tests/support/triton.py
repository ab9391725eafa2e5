"""A real tritonserver, from the nvidia-pytriton wheel."""

import os
import shutil
import subprocess
import sys
import uuid
from functools import cache
from pathlib import Path

import grpc
from tritonclient.grpc import service_pb2, service_pb2_grpc

from tests.support.processes import Server, free_port

_VERSION = "3.12"
"""Of the Python backend in NVIDIA's image."""
_OWN = sys.version.startswith(f"{_VERSION}.")
BACKEND_PYTHON = Path(sys.executable) if _OWN else Path(__file__).parents[2] / ".venv/triton/bin/python"
"""Has barcast, torch and the wheel. `make test` sets it up."""


@cache
def _ask_backend_python(expression):
    code = f"import importlib.util, sysconfig; print({expression})"
    return Path(subprocess.check_output([BACKEND_PYTHON, "-c", code], text=True).strip())


def triton_home():
    return _ask_backend_python("importlib.util.find_spec('pytriton').origin").with_name("tritonserver")


def install_backends(folder):
    home, python = triton_home(), folder / "python"
    shutil.copytree(home / "backends" / "python", python, dirs_exist_ok=True)
    stub = home / "python_backend_stubs" / _VERSION / "triton_python_backend_stub"
    for program in (shutil.copy(stub, python), home / "bin" / "tritonserver"):
        Path(program).chmod(0o755)
    for name in ("pytorch", "onnxruntime"):
        (folder / name).mkdir(exist_ok=True)
        shutil.copy(Path(__file__).with_name("triton_backend.py"), folder / name / "model.py")


class Triton(Server):
    def __init__(self, repository, scratch, *options):
        install_backends(scratch / "backends")
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        self._memory = f"barcast_{uuid.uuid4().hex}"
        bundled = triton_home().parents[1] / "nvidia_pytriton.libs"
        libpython = _ask_backend_python("sysconfig.get_config_var('LIBDIR')")
        # The stub ignores PYTHONPATH, and takes its packages from the first `python3` on PATH.
        env = os.environ | {
            "PATH": f"{BACKEND_PYTHON.parent}{os.pathsep}{os.environ['PATH']}",
            "LD_LIBRARY_PATH": f"{libpython}:{bundled}",
        }
        command = [
            triton_home() / "bin" / "tritonserver",
            f"--model-repository={repository}",
            f"--backend-directory={scratch / 'backends'}",
            f"--backend-config=python,shm-region-prefix-name={self._memory}",
            "--grpc-address=127.0.0.1",
            f"--grpc-port={port}",
            "--allow-http=false",
            "--allow-metrics=false",
            "--disable-auto-complete-config",
            *options,
        ]
        super().__init__(command, env)

    def call(self, method, **fields):
        with grpc.insecure_channel(self.address) as channel:
            stub = service_pb2_grpc.GRPCInferenceServiceStub(channel)
            return getattr(stub, method)(getattr(service_pb2, f"{method}Request")(**fields), timeout=10)

    def is_up(self):
        try:
            return self.call("ServerReady").ready
        except grpc.RpcError:
            return False

    def kill(self):
        super().kill()
        for region in Path("/dev/shm").glob(f"{self._memory}*"):
            region.unlink()
