"""A lock that the operating system lifts when its holder ends, however it ends."""

import sqlite3
from pathlib import Path


def try_lock(path: Path) -> sqlite3.Connection | None:
    """Held until closed; None if another holds it. SQLite is the standard library's one portable file lock."""
    connection = sqlite3.connect(path, timeout=0)
    try:
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError:
        connection.close()
        return None
    return connection
