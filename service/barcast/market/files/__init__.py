"""Read a bar file from any common source, by what its columns mean. docs/bar-files.md has the rules."""

from barcast.market.files.reader import BarFile, read_bars

__all__ = ["BarFile", "read_bars"]
