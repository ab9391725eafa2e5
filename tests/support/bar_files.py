"""Write generated bars as other programs would."""

from datetime import timedelta

from barcast.market.bars import EPOCH

HEADER = "time,open,high,low,close,volume"
ROW = "{t},{o},{h},{l},{c},{v}"


def bar_lines(bars, header=HEADER, row=ROW):
    """`row` is a format with the time `t`, Unix seconds `s`, spreadsheet days `d`, and `o h l c v`."""
    lines = [header] if header else []
    for time, *values in bars.rows():
        fields = dict(zip("ohlc", values, strict=False), v=int(values[4]), s=time, d=time / 86400 + 25569)
        lines.append(row.format(t=EPOCH + timedelta(seconds=time), **fields))
    return lines


def write_lines(folder, lines, encoding="utf-8", end="\n"):
    path = folder / "bars.csv"
    path.write_bytes("".join(line + end for line in lines).encode(encoding))
    return path
