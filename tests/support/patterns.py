"""Generated bars with a planted shape, written as the files that users label."""

import numpy as np

from barcast.market.bars import Bars, iso
from barcast.market.synthetic import generate_bars


def planted(count, window=42, seed=0):
    """Bars, the ends of `count` windows that do not overlap, and which hold a stretched, noisy peak."""
    random = np.random.default_rng(seed)
    labels = random.random(count) < 0.4
    turns = random.uniform(0.35, 0.65, (count, 1)) * window
    drift = np.where(np.arange(window) < turns, 0.8, -0.8) * labels[:, None]
    bars = generate_bars(count * window, seed=seed, drift=(drift - drift.mean(axis=1, keepdims=True)).ravel())
    return bars, np.arange(1, count + 1) * window - 1, labels


def terminal_time(time):
    return iso(time).replace("-", ".").replace("T", " ")


def dtbox_line(window: Bars, label):
    rows = (f"[{terminal_time(row[0])}, {', '.join(f'{p:g}' for p in row[1:5])}]" for row in window.rows())
    return f"{terminal_time(window.time[-1])}::[{','.join(rows)}]::{int(label)}\r\n"


def write_dtbox(folder, bars, ends, labels, window):
    """The pair of files, with every fifth pattern in the second."""
    lines = [dtbox_line(bars[end + 1 - window : end + 1], y) for end, y in zip(ends, labels, strict=True)]
    paths = [folder / f"dataset_2024.09.01 10.00.00_{part}.csv" for part in ("training", "test")]
    for path, is_test in zip(paths, (False, True), strict=True):
        path.write_bytes("".join(line for at, line in enumerate(lines) if (at % 5 == 4) == is_test).encode())
    return paths


def write_labels(path, bars, ends, labels):
    rows = (
        f"{iso(bars.time[end]).replace('T', ' ')},{int(y)}\n" for end, y in zip(ends, labels, strict=True)
    )
    path.write_text("end_time,label\n" + "".join(rows))
    return path
