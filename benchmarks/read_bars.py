"""Time the bar-file reader on generated M1 bars: python -m benchmarks.read_bars [--bars N]"""

import tempfile
import time
from pathlib import Path

import click
import polars as pl

from barcast.market.bars import FIELDS
from barcast.market.files import read_bars
from barcast.market.synthetic import generate_bars

YEAR_2010 = 1_262_563_200


def write_files(count: int, folder: Path) -> list[Path]:
    bars = generate_bars(count, timeframe="M1", start=YEAR_2010)
    table = pl.DataFrame(dict(zip(FIELDS, bars.data, strict=True))).cast({"tick_volume": pl.Int64})
    table = table.with_columns(pl.from_epoch(pl.col("time").cast(pl.Int64)), spread=8, real_volume=0)
    moment = pl.col("time").dt
    paths = [folder / f"{name}.csv" for name in ("mt5-export", "mt5-python", "spreadsheet-utf16")]
    table.select(
        moment.strftime("%Y.%m.%d").alias("<DATE>"),
        moment.strftime("%H:%M:%S").alias("<TIME>"),
        *(pl.col(name).alias(f"<{name.upper()}>") for name in FIELDS[1:5]),
        pl.col("tick_volume").alias("<TICKVOL>"),
        pl.col("real_volume").alias("<VOL>"),
        pl.col("spread").alias("<SPREAD>"),
    ).write_csv(paths[0], separator="\t", line_terminator="\r\n", float_precision=5)
    table.write_csv(paths[1], datetime_format="%Y-%m-%d %H:%M:%S+00:00")
    text = table.reverse().write_csv(separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M")
    paths[2].write_text(text, encoding="utf-16")
    return paths


@click.command()
@click.option("--bars", "count", default=5_000_000)
def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for path in write_files(count, Path(folder)):
            wall, cpu = time.perf_counter(), time.process_time()
            file = read_bars(path)
            history = file.history("EURUSD", file.clock or "mt5")
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            megabytes = path.stat().st_size / 1e6
            print(
                f"{path.stem:18} {len(history):,} bars {megabytes:5.0f} MB {wall:5.1f} s {cpu:5.1f} s of CPU"
            )


if __name__ == "__main__":
    main()
