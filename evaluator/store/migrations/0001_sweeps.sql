-- A released migration never changes. Add a new file instead.

CREATE TABLE sweeps (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    series TEXT,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    product_version TEXT NOT NULL,
    cutoffs TEXT NOT NULL,
    settings TEXT NOT NULL
);

CREATE TABLE setups (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    sweep_id INTEGER NOT NULL REFERENCES sweeps ON DELETE CASCADE,
    name TEXT NOT NULL,
    spec TEXT NOT NULL,
    instructions TEXT,
    state TEXT NOT NULL DEFAULT '{}',
    requests INTEGER NOT NULL DEFAULT 0,
    spent REAL NOT NULL DEFAULT 0,
    -- The summary is current while `summarised` equals `revision`.
    analysis_version INTEGER NOT NULL,
    revision INTEGER NOT NULL DEFAULT 1,
    summarised INTEGER NOT NULL DEFAULT 0,
    summary TEXT,
    UNIQUE (sweep_id, name)
);

CREATE TABLE samples (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    content_digest TEXT NOT NULL,
    crash_key TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (name, content_digest)
);
CREATE INDEX samples_by_crash ON samples (crash_key);

CREATE TABLE prompts (
    id INTEGER PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    body TEXT NOT NULL
);

CREATE TABLE provenances (
    id INTEGER PRIMARY KEY,
    product_version TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (product_version, body)
);

CREATE TABLE cells (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    setup_id INTEGER NOT NULL REFERENCES setups ON DELETE CASCADE,
    sample_row INTEGER NOT NULL REFERENCES samples,
    prompt_id INTEGER REFERENCES prompts,
    cited_files TEXT,
    planned INTEGER NOT NULL,
    answered INTEGER NOT NULL DEFAULT 0,
    -- The cell's summary is current while `analysed` equals `revision`.
    revision INTEGER NOT NULL DEFAULT 1,
    analysed INTEGER NOT NULL DEFAULT 0,
    UNIQUE (setup_id, sample_row)
);
CREATE INDEX cells_by_sample ON cells (sample_row);
CREATE INDEX cells_by_prompt ON cells (prompt_id) WHERE prompt_id IS NOT NULL;
CREATE INDEX stale_cells ON cells (setup_id) WHERE analysed <> revision;

CREATE TABLE answers (
    cell_id INTEGER NOT NULL REFERENCES cells ON DELETE CASCADE,
    repeat INTEGER NOT NULL,
    text TEXT NOT NULL,
    plain INTEGER NOT NULL,
    part INTEGER NOT NULL,
    followups TEXT,
    finish_reason TEXT,
    input_tokens INTEGER,
    output_tokens INTEGER,
    latency_s REAL,
    cost REAL,
    response_id TEXT,
    provenance_id INTEGER NOT NULL REFERENCES provenances,
    received_at TEXT NOT NULL,
    UNIQUE (cell_id, repeat)
);

-- Derived from the answers. The plain columns repeat `summary`, for sorting and filtering.
CREATE TABLE cell_summaries (
    cell_id INTEGER PRIMARY KEY REFERENCES cells ON DELETE CASCADE,
    setup_id INTEGER NOT NULL,
    sample_id TEXT NOT NULL,
    complete INTEGER NOT NULL,
    pattern TEXT,
    label TEXT NOT NULL,
    correct INTEGER,
    stability REAL,
    entropy REAL,
    cause_certainty REAL,
    jaccard REAL,
    falsifiability REAL,
    region_consensus REAL,
    agreements TEXT NOT NULL,
    summary TEXT NOT NULL
);
CREATE INDEX summaries_by_sample ON cell_summaries (setup_id, sample_id);
CREATE INDEX summaries_by_stability ON cell_summaries (setup_id, complete, stability);
-- Lets the dashboard sort, filter and count without reading any cell's JSON.
CREATE INDEX summaries_for_browsing ON cell_summaries (
    setup_id, sample_id, complete, pattern, label, correct,
    stability, entropy, cause_certainty, jaccard, falsifiability, region_consensus
);

-- Append-only. An author's newest label on a crash, or on one hypothesis, is the one that holds.
CREATE TABLE labels (
    id INTEGER PRIMARY KEY,
    crash_key TEXT NOT NULL,
    sample_id TEXT NOT NULL,
    author TEXT NOT NULL,
    labelled_at TEXT NOT NULL,
    category TEXT,
    locations TEXT NOT NULL,
    hypothesis TEXT,
    confirmed INTEGER,
    cannot_tell INTEGER NOT NULL
);
CREATE INDEX labels_by_crash ON labels (crash_key);

CREATE TABLE events (
    sweep_id INTEGER NOT NULL REFERENCES sweeps ON DELETE CASCADE,
    setup TEXT NOT NULL,
    kind TEXT NOT NULL,
    message TEXT NOT NULL,
    count INTEGER NOT NULL,
    last_at TEXT NOT NULL,
    UNIQUE (sweep_id, setup, kind, message)
);
