"""Time whole commands, start-up included, on a year of generated H1 bars and on ten years.

python -m benchmarks.commands
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from barcast.market.bars import iso
from barcast.market.synthetic import generate_bars
from benchmarks.tables import show_table
from tests.support.bar_files import bar_lines, write_lines

YEAR = 6240
EARLIER_BARS = 2 * YEAR
"""Before the period, for the baselines to be fitted on."""
MOST_BACKTEST_SECONDS = 5


def seconds(words, folder, rounds):
    """The median."""
    command, times = [sys.executable, "-m", "barcast", *map(str, words)], []
    for _ in range(rounds):
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_commands(years, rounds):
    with tempfile.TemporaryDirectory() as folder:
        bars = generate_bars(EARLIER_BARS + years * YEAR, seed=years)
        file = write_lines(Path(folder), bar_lines(bars))
        ask = (file, "--symbol=GBPUSD", f"--data-dir={folder}")
        period = (*ask, f"--from={iso(bars.time[EARLIER_BARS])[:10]}")
        commands = {
            "--help": ("--help",),
            "bars": ("bars", file),
            "forecast": ("forecast", *ask),
            "replay": ("replay", *period),
            "backtest": ("backtest", *period),
        }
        return {name: seconds(words, folder, rounds) for name, words in commands.items()}


@click.command(help=__doc__)
def main():
    one, ten = time_commands(1, rounds=3), time_commands(10, rounds=1)
    show_table(
        ("Command, with samformer", "One year, s", "Ten years, s"),
        [(f"`barcast {name}`", f"{one[name]:.2f}", f"{ten[name]:.2f}") for name in one],
    )
    if one["backtest"] > MOST_BACKTEST_SECONDS:
        raise click.ClickException("A target was missed.")


if __name__ == "__main__":
    main()
