-- As in a program's store.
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

-- The SHA-256 of each source that this user has allowed to run outside the sandbox.
CREATE TABLE approvals (digest TEXT PRIMARY KEY, created TEXT NOT NULL);
