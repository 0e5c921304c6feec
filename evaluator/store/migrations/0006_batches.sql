-- A batch stands here from before it is submitted until all its results are stored.
CREATE TABLE batches (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    setup_id INTEGER NOT NULL REFERENCES setups ON DELETE CASCADE,
    token TEXT NOT NULL,
    form TEXT NOT NULL,
    size INTEGER NOT NULL,
    done INTEGER NOT NULL DEFAULT 0,
    upload_id TEXT,
    -- With `sent_at` and no `provider_id`, the provider may or may not have the batch.
    sent_at TEXT,
    provider_id TEXT
);

-- A row goes in the transaction that stores its answer, or that frees it to be asked again.
CREATE TABLE batch_requests (
    name TEXT PRIMARY KEY,
    batch_id INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
    cell_id INTEGER NOT NULL REFERENCES cells ON DELETE CASCADE,
    repeats TEXT NOT NULL,
    reserved REAL NOT NULL,
    reply_tokens INTEGER,
    provenance TEXT NOT NULL
);
CREATE INDEX requests_by_batch ON batch_requests (batch_id);
CREATE INDEX requests_by_cell ON batch_requests (cell_id);
