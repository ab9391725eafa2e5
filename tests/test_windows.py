"""The plain install, with what Windows lacks taken away. That is as near to it as Linux can come."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from barcast.errors import BarcastError
from barcast.repository import whole
from tests.support.format_1 import REQUEST, copy_models
from tests.support.gateway import Gateway

_AS_IF_ON_WINDOWS = """
import json, os, signal, socket, sys, time, types, warnings
import asyncio, filelock, multiprocessing.connection  # each picks a way of its own on Windows
sys.modules[filelock.FileLock.__module__].os = types.SimpleNamespace(**vars(os))  # its Unix way needs fchmod

sys.modules.update(dict.fromkeys("fcntl grp pty pwd resource syslog termios tty uvloop torch".split()))
for module, names in {
    os: "chown fchmod fdatasync fork killpg lockf mkfifo nice sched_getaffinity setsid O_DIRECTORY",
    signal: "SIGALRM SIGHUP SIGKILL SIGPIPE SIGQUIT SIGUSR1 SIGUSR2 alarm pthread_sigmask setitimer",
    socket: "SO_REUSEPORT MSG_DONTWAIT TCP_CORK TCP_QUICKACK",
    time: "clock_gettime tzset",
    asyncio.unix_events._UnixSelectorEventLoop: "add_signal_handler",
}.items():
    for name in names.split():
        delattr(module, name)
os.process_cpu_count = os.cpu_count
warnings.filterwarnings("error", category=EncodingWarning, module="barcast")

import barcast.api.workers, barcast.cli
windows = types.SimpleNamespace(**vars(sys) | {"platform": "win32"})
for name, module in list(sys.modules.items()):
    if name.startswith("barcast") and getattr(module, "sys", None) is sys:
        module.sys = windows

if sys.argv[1] == "serve":
    barcast.cli.main()
for words in json.loads(sys.argv[1]):
    barcast.cli.main(words, standalone_mode=False)
"""
PROGRAM = (sys.executable, "-X", "warn_default_encoding", "-c", _AS_IF_ON_WINDOWS)
SETTINGS = {"PYTHONIOENCODING": "cp1252", "PYTHONTZPATH": ""}
"""What a pipe gets in western Europe, and no time zones but the package's."""


def test_the_commands_work_in_a_folder_that_the_code_page_cannot_spell(tmp_path):
    folder = tmp_path / "Мои котировки #1 100%"
    repo, request = copy_models(folder), REQUEST | {"model": "imported", "clock": "Europe/Athens"}
    with Gateway("--repo", repo, "--data-dir", folder, program=PROGRAM, env=SETTINGS) as gateway:
        answer = gateway.by_rest(request)
        assert gateway.by_grpc(request)["id"] == answer["id"]
        gateway.process.send_signal(signal.SIGINT)
        assert gateway.process.wait(120) == 0, gateway.log()

    bars = folder / "bars.csv"
    on_bars = [bars, "--symbol", "EURUSD.元", "--clock", "mt5", "--model", "imported"]
    commands = [
        ["sample", bars],
        ["bars", bars],
        ["forecast", *on_bars],
        ["backtest", *on_bars, "--report", folder / "report.html"],
        ["replay", *on_bars, "--out", folder],
        ["promote", "imported"],
        ["rollback", "imported"],
        ["models"],
        ["audit", answer["id"]],
        ["export", "--target", "onnx", "--model", "imported", "--out", folder / "triton"],
        ["export", "--target", "metatrader", "--out", folder / "terminal"],
    ]
    settings = os.environ | SETTINGS | {"BARCAST_REPO": str(repo), "BARCAST_DATA_DIR": str(folder)}
    done = subprocess.run([*PROGRAM, json.dumps(commands, default=str)], env=settings, capture_output=True)
    assert done.returncode == 0, done.stderr.decode("cp1252")
    assert rb"EURUSD.\u5143 H1 after the bar" in done.stdout
    assert "EURUSD.元" in (folder / "report.html").read_text("utf-8")


def hold_open(monkeypatch, tries):
    """Windows will not rename over a file that any program has open."""
    replace, refusals = Path.replace, iter(range(tries))

    def refusing(source, target):
        if next(refusals, None) is not None:
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(whole, "_RENAME_PAUSE_SECONDS", 0)


def test_a_file_that_is_open_for_a_moment_is_replaced(tmp_path, monkeypatch):
    (path := tmp_path / "serving.json").write_bytes(b"old")
    hold_open(monkeypatch, 3)
    whole.write_whole(path, b"new")
    assert path.read_bytes() == b"new"


def test_a_file_that_stays_open_is_named_and_kept(tmp_path, monkeypatch):
    (path := tmp_path / "replay.csv").write_bytes(b"old")
    hold_open(monkeypatch, 1000)
    with pytest.raises(BarcastError, match=r"replay\.csv is read-only, or open in another program"):
        whole.write_whole(path, b"new")
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, b"old")]
