"""What a user installs, and what is generated from proto/."""

import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support.gateway import Gateway, request

ROOT = Path(__file__).parents[1]

_FROM_THE_WHEEL_WITHOUT_TORCH = """
import sys
sys.path.insert(0, sys.argv.pop(1))
sys.modules["torch"] = None
import barcast.cli, barcast.repository.store
assert barcast.repository.store.STARTER_MODELS.is_relative_to(sys.path[0])
barcast.cli.main()
"""


def test_the_wheel_serves_the_starter_models_without_torch(tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    monkeypatch.chdir(tmp_path)
    program = (sys.executable, "-c", _FROM_THE_WHEEL_WITHOUT_TORCH, tmp_path / "site")
    with Gateway(program=program) as gateway:
        assert "trade" in gateway.by_rest(request())
    listed = subprocess.run([*program, "--help"], capture_output=True, text=True, check=True).stdout
    assert "train" in listed


def test_the_committed_stubs_match_the_proto_file(tmp_path):
    command = [
        "make",
        "--old-file=.venv/.dev",
        "stubs",
        f"STUBS={tmp_path}",
        f"BIN={Path(sys.executable).parent}",
    ]
    subprocess.run(command, cwd=ROOT, check=True)
    generated = list(tmp_path.rglob("*_pb2*"))
    assert len(generated) == 3
    for path in generated:
        assert path.read_text() == (ROOT / "service" / path.relative_to(tmp_path)).read_text()
