-- A released migration never changes. Add a new file instead.

CREATE TABLE decisions (
    id TEXT PRIMARY KEY,
    decided_at TEXT NOT NULL,
    setup TEXT NOT NULL,
    verdict TEXT NOT NULL,
    policy TEXT NOT NULL,
    body TEXT NOT NULL
);

-- No foreign key: a colleague's outcomes may arrive before the log of the decisions does.
CREATE TABLE outcomes (
    decision_id TEXT PRIMARY KEY,
    outcome TEXT NOT NULL,
    author TEXT NOT NULL,
    recorded_at TEXT NOT NULL,
    minutes REAL,
    real_cause TEXT
);
