-- A script is its latest revision, unless that one is `retired`. Approvals are not here, so no copy carries them.
CREATE TABLE script_revisions (
    name TEXT NOT NULL,
    revision INTEGER NOT NULL,
    description TEXT NOT NULL,
    source TEXT NOT NULL,
    flat_api INTEGER NOT NULL,
    author TEXT NOT NULL,
    created TEXT NOT NULL,
    retired INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (name, revision)
);

-- The tools that the model has beside those it always has. `used` counts up, so the lowest was used longest ago.
CREATE TABLE tool_slots (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    pinned INTEGER NOT NULL,
    used INTEGER NOT NULL
);
