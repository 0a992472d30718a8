BEGIN TRANSACTION;
CREATE TABLE activity (
    id INTEGER PRIMARY KEY, time TEXT NOT NULL, operation TEXT NOT NULL, arguments_hash TEXT NOT NULL,
    milliseconds REAL NOT NULL, rows INTEGER
);
INSERT INTO "activity" VALUES(1,'2027-01-04T23:28:40+00:00','status','7625baa26db8cfc5',9.82,1);
COMMIT;
PRAGMA user_version = 1;
