import sqlite3


def connect():
    return sqlite3.connect("ledger.db", timeout=0.1)


def create_tables(db):
    db.execute("CREATE TABLE IF NOT EXISTS reserved (sku TEXT, quantity INTEGER)")
    db.execute("CREATE TABLE IF NOT EXISTS audit (message TEXT)")


def reserve(db, sku, quantity):
    db.execute("INSERT INTO reserved VALUES (?, ?)", (sku, quantity))
    record_audit(f"reserved {quantity} of {sku}")
    db.commit()


def record_audit(message):
    with connect() as audit_db:
        audit_db.execute("INSERT INTO audit VALUES (?)", (message,))


if __name__ == "__main__":
    db = connect()
    create_tables(db)
    reserve(db, "A-100", 3)
