"""Add decisions to the file, and keep it within its size and age."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from barcast.serving.journal.pending import COLUMNS, Load
from barcast.serving.journal.schema import insert_rows, open_to_write, transaction

_PARTS = 32
"""A part spans this share of the size or of the age, and is deleted whole."""


@dataclass(frozen=True)
class Retention:
    path: Path
    max_bytes: int
    max_seconds: float


class Writer:
    """For one thread. After any error, close it and make another."""

    def __init__(self, retention: Retention) -> None:
        self._retention = retention
        self.database = open_to_write(retention.path)
        self._file = retention.path.stat()
        self._identity = object()

    @property
    def moved(self) -> bool:
        """Whether the file has left its path, where another worker may already have made a new one."""
        path = self._retention.path
        return not (path.exists() and os.path.samestat(path.stat(), self._file))

    def write(self, load: Load, now: float, steady_now: float) -> None:
        """An empty load only deletes what is due, by both the wall clock and one that cannot jump."""
        database = self.database
        with transaction(database):
            self._make_room(load.size, min(now, steady_now))
            if not load.values:
                return
            part = self._current_part(now)
            insert_rows(
                database,
                "INSERT INTO bars SELECT ?, * FROM (VALUES {rows})",
                3,
                self._new_bars(load, part),
                part,
            )
            insert_rows(
                database,
                "INSERT OR IGNORE INTO decisions SELECT ?, * FROM (VALUES {rows})",
                COLUMNS,
                load.values,
                part,
            )
            database.execute("UPDATE parts SET bytes = bytes + ? WHERE part = ?", (load.size, part))

    def _new_bars(self, load: Load, part: int) -> list[Any]:
        values: list[Any] = []
        here = (self._identity, part)
        for run, start, end in load.spans:
            where, first, last = run.stored
            if where != here or not first <= start <= last:
                first = last = start
            if end > last:
                values += (run.id, last, run.between(last, end))
            run.stored = (here, first, end)
        return values

    def _current_part(self, now: float) -> int:
        limits = self._retention
        found = self.database.execute(
            "SELECT part FROM parts WHERE part = (SELECT max(part) FROM parts) "
            "AND began_at > ? AND bytes < ?",
            (now - limits.max_seconds / _PARTS, limits.max_bytes / _PARTS),
        ).fetchone()
        if found:
            return found[0]
        return self.database.execute("INSERT INTO parts VALUES (NULL, ?, 0)", (now,)).lastrowid or 0

    def _make_room(self, wanted: int, now: float) -> None:
        """SQLite reuses the pages that are freed, so the file stops growing."""
        limits = self._retention
        while oldest := self.database.execute(
            "SELECT part, began_at, (page_count - freelist_count) * page_size "
            "FROM parts, pragma_page_count, pragma_freelist_count, pragma_page_size ORDER BY part LIMIT 1"
        ).fetchone():
            part, began_at, used = oldest
            if began_at > now - limits.max_seconds and used + wanted <= limits.max_bytes:
                return
            for table in ("decisions", "bars", "parts"):
                self.database.execute(f"DELETE FROM {table} WHERE part = ?", (part,))
