"""`barcast bars`: say how a file was read."""

import json
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from barcast.cli._files import describe_clock, file_options
from barcast.cli._options import BAR_FILE

if TYPE_CHECKING:
    from barcast.market.files import BarFile

_GAPS_SHOWN = 3


@click.command()
@click.argument("file", type=BAR_FILE)
@file_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(file: Path, as_json: bool, **reading: Any) -> None:
    """Show how a bar file is read, and suggest its clock."""
    from barcast.market.files import read_bars

    found = read_bars(file, **reading)
    summary = _summarise(found)
    click.echo(json.dumps(summary, indent=2) if as_json else _as_text(summary, describe_clock(found)))


def _summarise(file: "BarFile") -> dict[str, Any]:
    from barcast.market.bars import FIELDS, iso

    first, last = (
        dict(zip(FIELDS, (iso(time), *values), strict=True))
        for time, *values in file.bars.data[:, [0, -1]].T.tolist()
    )
    return {
        "count": len(file.bars),
        "timeframe": file.timeframe,
        "first": first,
        "last": last,
        "point": file.point,
        "has_volume": file.has_volume,
        "has_spread": bool(file.spread.any()),
        "suggested_clock": file.suggested_clock,
        "clock": file.clock,
        "gaps": _gaps(file),
        "notes": file.notes,
    }


def _gaps(file: "BarFile") -> dict[str, Any]:
    import numpy as np

    from barcast.market.bars import HOUR, TIMEFRAME_SECONDS, iso

    times, step = file.bars.time, TIMEFRAME_SECONDS[file.timeframe]
    missing = np.diff(times) - step
    # Half a bar, so that summer time makes no gap between daily bars.
    gaps = np.flatnonzero(missing > step / 2)
    longest = gaps[np.argsort(-missing[gaps], kind="stable")[:_GAPS_SHOWN]]
    return {
        "count": len(gaps),
        "longest": [
            {"after": iso(times[at]), "before": iso(times[at + 1]), "hours": round(missing[at] / HOUR, 2)}
            for at in longest
        ],
    }


def _as_text(summary: dict[str, Any], clock: str) -> str:
    def bar(time: str, **values: float) -> str:
        return "  ".join([time, *(f"{name} {value:.10g}" for name, value in values.items())])

    gaps = summary["gaps"]
    rows = [
        ("Bars", f"{summary['count']:,} of {summary['timeframe']}"),
        ("First", bar(**summary["first"])),
        ("Last", bar(**summary["last"])),
        ("Point", f"{Decimal(str(summary['point'])).normalize():f}"),
        ("Volume", "yes" if summary["has_volume"] else "none"),
        ("Spread", "yes" if summary["has_spread"] else "none"),
        ("Clock", clock),
        ("Gaps", f"{gaps['count']:,}, weekends and daily breaks included"),
        *(("", f"{gap['hours']:g} hours after the bar at {gap['after']}") for gap in gaps["longest"]),
        *(("Note", note) for note in summary["notes"]),
    ]
    return "\n".join(f"{label:8}{text}" for label, text in rows)
