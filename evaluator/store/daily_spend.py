"""What the service has spent on each day."""

from evaluator.store.database import Database


def spend_on(database: Database, day: str) -> tuple[int, float]:
    """Requests, and dollars."""
    row = database.execute(
        "SELECT requests, cost FROM daily_spend WHERE day = ?", (day,)
    ).fetchone()
    return (row[0], row[1]) if row else (0, 0.0)


def latest_dearest(database: Database) -> float | None:
    """What the dearest request cost, on the last day when one said so."""
    dearest = database.value("SELECT dearest FROM daily_spend WHERE dearest > 0 ORDER BY day DESC")
    return None if dearest is None else float(dearest)


def add_spend(database: Database, day: str, requests: int, cost: float, dearest: float = 0) -> None:
    database.execute(
        "INSERT INTO daily_spend VALUES (?1, ?2, ?3, ?4) ON CONFLICT (day)"
        " DO UPDATE SET requests = requests + ?2, cost = cost + ?3, dearest = max(dearest, ?4)",
        (day, requests, cost, dearest),
    )
