-- A sample's fingerprints as the product version in `fingerprinted_by` computes them.
-- store/crash_keys.py fills them in, and computes them again under any other version.
ALTER TABLE samples ADD COLUMN fingerprinted_by TEXT NOT NULL DEFAULT '';
ALTER TABLE samples ADD COLUMN fingerprint TEXT;
ALTER TABLE samples ADD COLUMN line_key TEXT;
ALTER TABLE samples ADD COLUMN names_test INTEGER;
CREATE INDEX samples_by_version ON samples (fingerprinted_by);
CREATE INDEX samples_by_fingerprint ON samples (fingerprint);
CREATE INDEX samples_by_line ON samples (line_key);
