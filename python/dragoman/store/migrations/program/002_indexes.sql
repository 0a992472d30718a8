-- `query` or `script` fills an index again on refresh; with neither, it is kept by hand.
CREATE TABLE indexes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    query TEXT NOT NULL DEFAULT '',
    script TEXT NOT NULL DEFAULT '',
    author TEXT NOT NULL,
    created TEXT NOT NULL
);

-- `key` tells apart the items of one type that share an address. A refresh replaces only the `generated` entries.
-- `metadata` is a JSON object, whose keys are the index's columns.
CREATE TABLE index_entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    index_id INTEGER NOT NULL REFERENCES indexes (id) ON DELETE CASCADE,
    type TEXT NOT NULL,
    address TEXT NOT NULL,
    key TEXT NOT NULL,
    metadata TEXT NOT NULL,
    generated INTEGER NOT NULL,
    UNIQUE (index_id, type, address, key)
);
