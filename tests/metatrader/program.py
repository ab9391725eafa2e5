"""Compile the kit's programs as C++, and run one against a simulated terminal."""

import re
import subprocess
from pathlib import Path

KIT = Path(__file__).parents[2] / "deploy" / "metatrader" / "MQL5"
STAND_IN = Path(__file__).parent / "stand_in"

REWRITES = (
    (r"^#property .*", ""),
    (r"^input (\w+) +(\w+) = (.*?);", r'const \1 \2 = input_value<\1>("\2", \3);'),
    (r"(\w+) (&?\w+)\[\]", r"Array<\1> \2"),
)
"""The three forms that C++ lacks. Each keeps its line, so the compiler's line numbers are the kit's."""

_COMPILER = ("g++", "-std=c++17", "-fsigned-char", "-ffp-contract=off")
# In MQL5 a division by zero, even of doubles, and an index out of range both stop the program.
_CHECKS = (
    "-fsanitize=bounds,float-divide-by-zero,integer-divide-by-zero,float-cast-overflow",
    "-fsanitize-undefined-trap-on-error",
)
_WARNINGS = ("-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Wno-unused-parameter", "-Werror")


def sources():
    return sorted(KIT.rglob("*.mq[5h]"))


def _as_cpp(text):
    for pattern, replacement in REWRITES:
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    return text


def _compile(folder, *words):
    done = subprocess.run([*_COMPILER, *words], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def compile_program(folder, name, source):
    """In a folder that `build` has prepared."""
    (folder / f"{name}.cpp").write_text(_as_cpp(source))
    headers = ("-I.", "-include", STAND_IN / "terminal.h")
    _compile(folder, *_CHECKS, *_WARNINGS, *headers, f"{name}.cpp", "language.o", "terminal.o", "-o", name)
    return folder / name


def build(folder):
    """Returns each program's executable by name."""
    (folder / "Barcast").mkdir()
    for include in KIT.glob("Include/Barcast/*.mqh"):
        (folder / "Barcast" / include.name).write_text(_as_cpp(include.read_text(encoding="ascii")))
    _compile(folder, "-c", STAND_IN / "language.cpp", STAND_IN / "terminal.cpp")
    return {
        path.stem: compile_program(folder, path.stem, path.read_text(encoding="ascii"))
        for path in KIT.rglob("*.mq5")
    }


class Program:
    """A process of its own, so that a restart loses all that it held in memory."""

    def __init__(self, executable, terminal, inputs):
        self._terminal, self._inputs = terminal, dict(inputs)
        self.is_indicator = executable.name in {path.stem for path in KIT.glob("Indicators/*/*")}
        self._process = subprocess.Popen([executable], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._serve()
        assert not self._inputs, "the program has no such input"

    def fire(self, event):
        self._send(event)
        return self._serve()

    def kill(self):
        self._process.kill()
        self._process.communicate()

    def _send(self, result):
        fields = result if isinstance(result, tuple) else (result,)
        text = "\x1f".join(str(int(field) if isinstance(field, bool) else field) for field in fields)
        self._process.stdin.write(text.replace("\n", "\x1e").encode() + b"\n")
        self._process.stdin.flush()

    def _serve(self):
        self._terminal.caller = self
        while line := self._process.stdout.readline():
            function, *arguments = line[:-1].decode().replace("\x1e", "\n").split("\x1f")
            if function == "return":
                return arguments[0]
            if function == "input":
                self._send(self._inputs.pop(*arguments))
            else:
                self._send(self._terminal.function(function)(*arguments))
        raise AssertionError(f"a critical error stopped the program, with status {self._process.wait()}")
