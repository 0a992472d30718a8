CREATE INDEX edits_by_batch ON edits (batch);

-- The functions that an unfinished run of suggestions has asked the model about, and the batch that it is filling.
CREATE TABLE suggested (function TEXT PRIMARY KEY, batch INTEGER) WITHOUT ROWID;
