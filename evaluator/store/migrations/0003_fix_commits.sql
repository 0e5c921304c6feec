-- The diff is kept, so that a label can be checked with no checkout.
ALTER TABLE labels ADD COLUMN fix_commit TEXT;
ALTER TABLE labels ADD COLUMN fix_diff TEXT;
