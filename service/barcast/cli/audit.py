import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from barcast.cli._options import folder_options
from barcast.errors import BarcastError


@click.command()
@click.argument("decision_id", metavar="ID")
@click.option("--json", "as_json", is_flag=True, help="With the whole request, bars included.")
@folder_options
def command(decision_id: str, as_json: bool, repo: Path, data_dir: Path) -> None:
    """Show a decision from the journal, and recompute it from its stored bars.

    ID is the answer's `id`. The exit code is 1 if the decision differs or cannot be recomputed.
    """
    from barcast.market.bars import iso
    from barcast.repository.store import Store
    from barcast.serving.journal.audit import flatten, read_decision, recompute
    from barcast.serving.journal.schema import FILE

    decision = read_decision(data_dir / FILE, decision_id)
    try:
        differences, fault = recompute(decision, Store.with_starters(repo)), ""
    except BarcastError as error:
        differences, fault = [], f"It cannot be recomputed. {error}"
    large = [difference for difference in differences if not difference.rounding]
    outcome = (
        "not_recomputed" if fault else "differs" if large else "rounding" if differences else "identical"
    )
    decided_at = datetime.fromtimestamp(decision.decided_at, UTC).isoformat(timespec="milliseconds")
    window = decision.window
    if as_json:
        report = {
            "decided_at": decided_at,
            "manifest_sha256": decision.digest,
            "request": decision.request | {"bars": window.rows()},
            "answer": decision.answer,
            "recomputed": outcome,
            "differences": [difference._asdict() for difference in differences],
        }
        click.echo(json.dumps(report))
    else:
        span = f"{len(window)}, from {iso(window.time[0])} to {iso(window.time[-1])}"
        click.echo(f"Decided at {decided_at}\n\nRequest")
        _show([*flatten(decision.request), ("bars", span), ("last bar", window.rows()[-1][1:])])
        click.echo("\nAnswer")
        _show(list(flatten(decision.answer)))
        click.echo()
        for difference in large:
            click.echo(f"{difference.field} was {difference.stored}, and is now {difference.recomputed}")
        if not fault and not large:
            sameness = "the same but for rounding" if differences else "identical"
            click.echo(f"Recomputed from the stored bars: {sameness}.")
    if fault or large:
        raise BarcastError(fault or "Recomputed from the stored bars, it differs.")


def _show(fields: list[tuple[str, Any]]) -> None:
    """Values are written as JSON, so a caller's text cannot drive the terminal."""
    for name, value in fields:
        click.echo(f"  {name:28}{json.dumps(value)}")
