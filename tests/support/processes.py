"""Start and stop real server processes on loopback."""

import contextlib
import itertools
import re
import secrets
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

_PORTS = range(10_000, 32_768)
"""Below those that the system hands to any socket, which could take one before its server has started."""
_turns = itertools.count(secrets.randbelow(len(_PORTS)))


def free_port():
    """Never the same twice running, and each process starts elsewhere."""
    for _ in _PORTS:
        port = _PORTS[next(_turns) % len(_PORTS)]
        with contextlib.suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("No port is free.")


def wait_until(condition, seconds=120):
    """The limit only keeps a broken test from hanging; it asserts nothing about speed."""
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.02)
    return result


class Server:
    """A context manager. A subclass gives `is_up`."""

    def __init__(self, command, env):
        self.command, self.env = [str(word) for word in command], env

    def start(self, seconds=120):
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115 (read after the process ends)
        self.process = subprocess.Popen(self.command, env=self.env, stdout=self._log, stderr=self._log)
        try:
            wait_until(lambda: self.process.poll() is not None or self.is_up(), seconds)
            assert self.process.poll() is None, self.log()
        except BaseException:
            self.kill()
            print(self.log())
            raise
        return self

    def log(self):
        self._log.seek(0)
        return self._log.read()

    def resident_bytes(self):
        return psutil.Process(self.process.pid).memory_info().rss

    def peak_bytes(self):
        """The most that has been resident. psutil does not give it on Linux."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(re.search(r"VmHWM:\s+(\d+)", status)[1])

    def cpu_seconds(self):
        return sum(psutil.Process(self.process.pid).cpu_times()[:2])

    def kill(self):
        if self.process.poll() is None:
            children = psutil.Process(self.process.pid).children(recursive=True)
            self.process.kill()
            self.process.wait()
            for child in children:
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
