-- What the text models read from a cell's hypotheses, for a machine that lacks them.
ALTER TABLE cells ADD COLUMN text_reading TEXT;

ALTER TABLE cell_summaries ADD COLUMN story_agreement REAL;
ALTER TABLE cell_summaries ADD COLUMN rival_stories INTEGER;
ALTER TABLE cell_summaries ADD COLUMN fix_share REAL;
DROP INDEX IF EXISTS summaries_for_browsing;
CREATE INDEX summaries_for_browsing ON cell_summaries (
    setup_id, sample_id, complete, pattern, label, correct, stability, entropy, cause_certainty,
    jaccard, falsifiability, region_consensus, story_agreement, rival_stories, fix_share
);

-- The summaries are rebuilt, which fills in the new columns.
UPDATE setups SET analysis_version = 0;
