-- The fix's commit message. Only a judge of hypotheses is shown it, never the assistant.
ALTER TABLE labels ADD COLUMN fix_message TEXT;
