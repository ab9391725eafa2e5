"""Read one model version from its folder, refusing anything that is not as published."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path

import pydantic
from pydantic import TypeAdapter

from barcast.errors import BarcastError, Refusal
from barcast.market.bars import FIELDS, Bars
from barcast.market.validation import check_bars
from barcast.repository.manifest import (
    DIGEST_FILE,
    EXAMPLES_FILE,
    FORMAT_VERSION,
    MANIFEST_FILE,
    WEIGHTS_FILE,
    Example,
    Manifest,
    Scores,
)
from barcast.wire.replies import Edge, ModelInfo

EXAMPLES = TypeAdapter(list[Example])
_MANIFEST = TypeAdapter(Manifest)
_SCORES = TypeAdapter(Scores)


class BrokenModel(BarcastError):
    """A stored model cannot be trusted to answer."""


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def scores_path(folder: Path) -> Path:
    """Beside the version's folder, which never changes."""
    return folder.with_name(f"scores-{folder.name}.json")


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BrokenModel(f"{path} cannot be read: {error.strerror}.") from None


def parse[T](adapter: TypeAdapter[T], content: bytes, path: Path) -> T:
    try:
        return adapter.validate_json(content)
    except pydantic.ValidationError as invalid:
        faults = invalid.errors()
    except Refusal as refusal:
        raise BrokenModel(f"{path} is damaged: {refusal}") from None
    if any(fault["loc"] == ("format_version",) and type(fault["input"]) is int for fault in faults):
        raise BrokenModel(f"{path} is not in format {FORMAT_VERSION}. Upgrade barcast to open it.")
    place = ".".join(map(str, faults[0]["loc"]))
    cause = f"{place}: {faults[0]['msg'].removeprefix('Value error, ')}".removeprefix(": ")
    raise BrokenModel(f"{path} is damaged: {cause}.")


def _fit(examples: list[Example], manifest: Manifest) -> bool:
    """The manifest's own checksum is optional, so the examples also vouch for its outputs and timeframe."""
    sizes = {tensor.role: math.prod(tensor.shape) for tensor in manifest.outputs}
    steps: list[float] = []
    for example in examples:
        if len(example.bars) != manifest.bars_needed or set(map(len, example.bars)) != {len(FIELDS)}:
            return False
        if {role: len(values) for role, values in example.outputs.items()} != sizes:
            return False
        try:
            steps += check_bars(Bars.from_rows(example.bars)).steps.tolist()
        except Refusal:
            return False
    return min(steps, default=0) == manifest.reads.step


@dataclass(frozen=True)
class ModelVersion:
    name: str
    number: int
    folder: Path
    manifest: Manifest
    scores: Scores
    digest: str
    """Of the manifest, and so, through its checksums, of every file."""

    @classmethod
    def open(cls, name: str, number: int, folder: Path) -> "ModelVersion":
        content = read_bytes(folder / MANIFEST_FILE)
        manifest = parse(_MANIFEST, content, folder / MANIFEST_FILE)
        digest, published = checksum(content), folder / DIGEST_FILE
        if published.exists() and read_bytes(published) != digest.encode():
            raise BrokenModel(f"{folder / MANIFEST_FILE} does not match its checksum in {DIGEST_FILE}.")
        scored = scores_path(folder)
        scores = parse(_SCORES, read_bytes(scored), scored) if scored.exists() else Scores()
        return cls(name, number, folder, manifest, scores, digest)

    def __str__(self) -> str:
        return f"{self.name} version {self.number}"

    @property
    def has_weights(self) -> bool:
        """For PyTorch. An imported model has only its ONNX file."""
        return WEIGHTS_FILE in self.manifest.checksums

    def read(self, file: str) -> bytes:
        """A file's bytes, only if they are the ones that were published."""
        content = read_bytes(self.folder / file)
        if checksum(content) != self.manifest.checksums.get(file):
            raise BrokenModel(f"{self.folder / file} does not match the checksum in its manifest.")
        return content

    def check_files(self) -> None:
        for file in self.manifest.checksums:
            self.read(file)

    def examples(self) -> list[Example]:
        path = self.folder / EXAMPLES_FILE
        examples = parse(EXAMPLES, self.read(EXAMPLES_FILE), path)
        if not _fit(examples, self.manifest):
            raise BrokenModel(f"{path} does not hold the bars and outputs that its manifest describes.")
        return examples

    def edge(self, symbol: str | None) -> Edge:
        score = self.scores.symbols.get(symbol or "")
        return score.edge if score else "untested"

    def info(self) -> ModelInfo:
        manifest = self.manifest
        return {
            "name": self.name,
            "version": self.number,
            "family": manifest.family,
            "description": manifest.description,
            "symbols": list(manifest.symbols),
            "timeframe": manifest.reads.timeframe,
            "bars_needed": manifest.bars_needed,
            "needs_volume": manifest.reads.needs_volume,
            "edge": {symbol: self.edge(symbol) for symbol in manifest.symbols},
        }
