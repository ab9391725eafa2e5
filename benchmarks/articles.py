"""Train and test each `article` preset on its article's own periods, with `barcast train`, side by side.

    MARKET_DATA=FOLDER python -m benchmarks.articles --device cuda

Settings and costs are the defaults. The figures are kept, and the weights are not.
"""

import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import click

from barcast.repository.store import Store
from benchmarks.tables import show_table

HOURLY, DAILY = "EURUSD_H1_2020_2026_utc.csv", "EURUSD_D1_2000_2025.csv"

RUNS = {
    "st_expert": (HOURLY, "2024-01-01", "2025-07-01", "2025-09-01"),
    "ste_flownet": (HOURLY, "2024-01-01", "2025-07-01", "2025-10-01"),
    "samformer": (HOURLY, "2023-01-01", "2024-01-01", "2024-02-01"),
    # The article gives 1,000 days split 70 to 30, and no dates. These end in mid-2024.
    "rnn": (DAILY, "2020-08-24", "2023-05-03", "2024-07-01"),
    # The article's labelled windows are neither dated nor public. These are double bottoms, by rule.
    "pattern": (HOURLY, "2020-01-01", "2024-07-01", "2025-07-01"),
}
"""The file, and where training starts, the test starts and the test ends."""

MOST_SECONDS = 600
SHOWN = ("trades", "return", "profit_factor", "equity_drawdown_share", "sharpe", "accuracy", "r_squared")


def train(family, data, device, epochs):
    file, since, test_from, until = RUNS[family]
    with tempfile.TemporaryDirectory() as folder:
        command = [
            *(sys.executable, "-m", "barcast", "train", data.resolve() / "bars" / file, "--symbol=EURUSD"),
            *(f"--model={family}", "--preset=article", f"--device={device}", f"--repo={folder}"),
            *(
                f"--since={since}",
                f"--test-from={test_from}",
                f"--until={until}",
                f"--report={folder}/r.html",
            ),
            *([f"--epochs={epochs}"] if epochs else []),
        ]
        start = time.perf_counter()
        ended = subprocess.run(command, capture_output=True, text=True)
        if ended.returncode:
            raise click.ClickException(f"{family}: {ended.stderr[-3000:]}")
        version = Store(Path(folder)).open(family)
    score = version.scores.symbols["EURUSD"]
    result = {
        "seconds": round(time.perf_counter() - start),
        **version.manifest.training,
        **score.model_dump(),
    }
    click.echo(f"{family} {json.dumps(result)}", err=True)
    return result


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), envvar="MARKET_DATA", required=True)
@click.option("--family", "families", type=click.Choice(list(RUNS)), multiple=True, default=list(RUNS))
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu")
@click.option("--epochs", type=click.IntRange(1), help="In place of each family's default.")
def main(data, families, device, epochs):
    with ThreadPoolExecutor(len(families)) as runs:
        results = list(runs.map(partial(train, data=data, device=device, epochs=epochs), families))
    show_table(
        ("Family", "Seconds", "Epochs", "Best", "Edge", *SHOWN),
        [
            (
                *(family, result["seconds"], result["epochs"], result["best_epoch"], result["edge"]),
                *(f"{result['figures'][name]:.4g}" if name in result["figures"] else "" for name in SHOWN),
            )
            for family, result in zip(families, results, strict=True)
        ],
    )
    if any(result["seconds"] > MOST_SECONDS for result in results):
        raise click.ClickException("A run took more than ten minutes.")


if __name__ == "__main__":
    main()
