-- The diff that came with an answer, and whether the failing tests passed with it.
ALTER TABLE answers ADD COLUMN patch TEXT;
ALTER TABLE answers ADD COLUMN fix_passed INTEGER;

-- Imported runs of a coding agent that ended in an error. They are billed, but are not answers.
CREATE TABLE failed_runs (
    cell_id INTEGER NOT NULL REFERENCES cells ON DELETE CASCADE,
    repeat INTEGER NOT NULL,
    digest TEXT NOT NULL,
    cost REAL,
    UNIQUE (cell_id, repeat, digest)
);
