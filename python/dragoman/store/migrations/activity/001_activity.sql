-- `rows` is null for a question that failed.
CREATE TABLE activity (
    id INTEGER PRIMARY KEY, time TEXT NOT NULL, operation TEXT NOT NULL, arguments_hash TEXT NOT NULL,
    milliseconds REAL NOT NULL, rows INTEGER
);
