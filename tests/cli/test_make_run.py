import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

MAKEFILE = Path(__file__).parents[2] / "Makefile"


def make(folder, *words, **env):
    """The outer `make test` must not pass its own ARGS down."""
    shutil.copy(MAKEFILE.with_name(".python-version"), folder)
    command = ["make", "--no-print-directory", "-f", MAKEFILE, *words]
    env = {"PATH": os.environ["PATH"], **env}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("options", "env", "port"),
    [
        ("", {}, 8000),
        ("", {"BARCAST_HTTP_PORT": "81"}, 81),
        ("--http-port  82 --grpc-port 83", {"BARCAST_HTTP_PORT": "81"}, 82),
        ("--no-journal --http-port=84", {}, 84),
    ],
)
def test_the_printed_command_has_the_port_in_use_and_survives_a_space(tmp_path, options, env, port):
    folder = tmp_path / "my trading"
    program = folder / ".venv/bin/barcast"
    program.parent.mkdir(parents=True)
    program.symlink_to(shutil.which("true"))
    done = make(folder, "--old-file=.venv/.run", "run", f"ARGS={options}", **env)
    words = shlex.split(done.stdout.strip().splitlines()[-1])
    assert words[:3] == [str(program), "forecast", str(folder / "sample-bars.csv")]
    assert words[-1] == f"http://127.0.0.1:{port}"


@pytest.mark.parametrize("python", ["echo Python 3.9.6", "echo Python 3.15.1", "absent-python"])
def test_a_wrong_python_is_refused_and_leaves_no_environment(tmp_path, python):
    done = make(tmp_path, ".venv/bin/pip", f"PYTHON={python}")
    assert (done.returncode, "needs Python 3.14" in done.stderr) == (2, True)
    assert not (tmp_path / ".venv").exists()
