-- The part of `spent` that is set aside for requests whose cost is not known.
ALTER TABLE setups ADD COLUMN reserved REAL NOT NULL DEFAULT 0;

-- Until now, whatever was charged beyond the answers was a reserve, unless a judge had cost it.
UPDATE setups SET reserved = coalesce((
    SELECT max(spent - total(cost), 0) FROM cells JOIN answers ON cell_id = cells.id
    WHERE setup_id = setups.id GROUP BY setup_id HAVING count(cost) > 0
), 0)
WHERE spent > 0 AND json_extract(spec, '$.judge') IS NULL;
