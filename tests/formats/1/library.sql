BEGIN TRANSACTION;
CREATE TABLE approvals (digest TEXT PRIMARY KEY, created TEXT NOT NULL);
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
INSERT INTO "script_revisions" VALUES('count_imports',1,'Counts the imports.','"""Counts the imports."""


def main():
    return len(query("/import"))
',0,'analyst','2027-01-04T23:28:39+00:00',0);
COMMIT;
PRAGMA user_version = 1;
