"""The journal's file format, and opening it without ever harming a file that is something else."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from barcast.errors import BarcastError

FILE = "journal.sqlite"
FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"barc")
_LOCK_SECONDS = 5
_ROWS_AT_ONCE = 256

_TABLES = (
    # A part needs no other, so the oldest can always be deleted.
    "CREATE TABLE parts (part INTEGER PRIMARY KEY AUTOINCREMENT, began_at REAL, bytes INTEGER)",
    """CREATE TABLE decisions (
        part INTEGER,
        id TEXT,
        decided_at REAL,      -- Unix time
        model TEXT,
        version INTEGER,
        digest TEXT,          -- SHA-256 of the version's manifest
        symbol TEXT,          -- the trained symbol, or '' for none
        bar_time INTEGER,
        run INTEGER,          -- the window is `length` bytes of this run, from `start`
        start INTEGER,
        length INTEGER,
        request TEXT,         -- JSON, without the bars
        answer BLOB           -- MessagePack
    )""",
    # An id fixes its bar_time, so this makes ids unique. Led by time, it grows at one end, not on every page.
    "CREATE UNIQUE INDEX decisions_by_id ON decisions (bar_time, id)",
    "CREATE INDEX decisions_by_part ON decisions (part)",
    "CREATE TABLE bars (part INTEGER, run INTEGER, start INTEGER, content BLOB)",
    "CREATE INDEX bars_by_part ON bars (part)",
    "CREATE TABLE series (name TEXT PRIMARY KEY, closes BLOB, forecasts BLOB)",
    """CREATE TABLE scores (
        model TEXT, version_key INTEGER, symbol TEXT, horizon INTEGER,
        forecasts REAL, error REAL, no_change_error REAL,
        bands REAL, inside_50 REAL, inside_90 REAL, directions REAL, direction_hits REAL,
        PRIMARY KEY (model, version_key, symbol, horizon)
    )""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


def open_to_write(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.touch(0o600)  # it will hold account sizes and positions
    database = sqlite3.connect(path, timeout=_LOCK_SECONDS, isolation_level=None)
    try:
        _is_made(database, path)
        for setting in (
            "page_size = 8192",
            "journal_mode = WAL",
            "synchronous = FULL",  # NORMAL can lose minutes in a power cut
            f"journal_size_limit = {16 * 2**20}",
            "secure_delete = OFF",
        ):
            database.execute(f"PRAGMA {setting}")
        with transaction(database):
            if not _is_made(database, path):
                for statement in _TABLES:
                    database.execute(statement)
    except BaseException:
        database.close()
        raise
    return database


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """One consistent view, beside any gateways that are writing."""
    missing = BarcastError(f"There is no journal at {path}. Give the gateway's --data-dir.")
    if not path.exists():
        raise missing
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.execute("BEGIN")
            if not _is_made(database, path):
                raise missing
            yield database
    except sqlite3.Error as error:
        raise BarcastError(f"{path} cannot be read: {error}.") from None


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    with database:
        database.execute("BEGIN IMMEDIATE")
        yield


def insert_rows(
    database: sqlite3.Connection, statement: str, width: int, values: Sequence[Any], *shared: Any
) -> None:
    """`values` holds row after row, for the statement's `{rows}`; `shared` is for its earlier places.

    executemany would give up the GIL at each row, and wait for a busy event loop to hand it back.
    Counts are powers of two, so that few statements are ever compiled.
    """
    row, done = f"({','.join('?' * width)})", 0
    while left := (len(values) - done) // width:
        count = min(_ROWS_AT_ONCE, 1 << left.bit_length() - 1)
        chunk = values[done : done + count * width]
        database.execute(statement.format(rows=",".join([row] * count)), [*shared, *chunk])
        done += len(chunk)


def _is_made(database: sqlite3.Connection, path: Path) -> bool:
    """False for an empty file."""
    application, version, tables = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not (application or version or tables):
        return False
    if application != _APPLICATION_ID:
        raise BarcastError(f"{path} is another program's database. Move it, or give another --data-dir.")
    if version != FORMAT_VERSION:
        raise BarcastError(
            f"{path} is in format {version}, not {FORMAT_VERSION}. Upgrade barcast to open it."
        )
    return True
