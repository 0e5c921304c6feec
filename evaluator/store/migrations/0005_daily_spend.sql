-- What `serve` has spent on each UTC day, so that its caps hold across restarts.
CREATE TABLE daily_spend (
    day TEXT PRIMARY KEY,
    requests INTEGER NOT NULL,
    cost REAL NOT NULL,
    dearest REAL NOT NULL
);
