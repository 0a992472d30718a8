BEGIN TRANSACTION;
CREATE TABLE artifacts (build INTEGER, uid TEXT, details TEXT, PRIMARY KEY (build, uid)) WITHOUT ROWID;
CREATE TABLE build_names (name TEXT PRIMARY KEY, build INTEGER NOT NULL REFERENCES builds) WITHOUT ROWID;
INSERT INTO "build_names" VALUES('sha256:928e1fd41a8bd03f',1);
CREATE TABLE builds (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, sha256 TEXT UNIQUE, label TEXT NOT NULL, origin INTEGER,
    image_base INTEGER, key_digits INTEGER NOT NULL DEFAULT 0, details TEXT NOT NULL DEFAULT '{}',
    revision INTEGER -- changes with its imported records
);
INSERT INTO "builds" VALUES(1,'sha256:928e1fd41a8bd03f','928e1fd41a8bd03fcb2bce41b70491001fd61f353675bcde177bc485769fa760','vault',16777216,16777216,0,'{}',NULL);
CREATE TABLE capture_artifacts (capture INTEGER, path TEXT, details TEXT, PRIMARY KEY (capture, path)) WITHOUT ROWID;
CREATE TABLE captures (
    id INTEGER PRIMARY KEY, build INTEGER NOT NULL, capture_id TEXT NOT NULL, scenario TEXT NOT NULL, details TEXT,
    UNIQUE (build, capture_id)
);
CREATE TABLE citations (
    entry INTEGER REFERENCES entries, stance TEXT, place TEXT, kind TEXT, fingerprint TEXT NOT NULL,
    PRIMARY KEY (entry, stance, place)
) WITHOUT ROWID;
INSERT INTO "citations" VALUES(1,'supports','0x1001860','function','code:97ceb88398bd2e04');
CREATE TABLE edges (
    build INTEGER, source TEXT, kind TEXT, target TEXT, uid TEXT, source_address INTEGER, target_address INTEGER,
    details TEXT, PRIMARY KEY (build, source, kind, target, uid)
) WITHOUT ROWID;
CREATE TABLE entities (
    build INTEGER NOT NULL, stable_key TEXT NOT NULL, kind TEXT NOT NULL, name TEXT, address INTEGER, size INTEGER,
    namespace TEXT, signature TEXT, decompiler TEXT, details TEXT, UNIQUE (build, stable_key)
);
CREATE TABLE entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT, build INTEGER NOT NULL, kind TEXT NOT NULL, uid TEXT NOT NULL,
    parent INTEGER, text TEXT NOT NULL DEFAULT '', subject TEXT NOT NULL DEFAULT '', place TEXT,
    predicate TEXT NOT NULL DEFAULT '', value TEXT, confidence REAL, priority INTEGER NOT NULL DEFAULT 2,
    status TEXT NOT NULL DEFAULT 'draft', asserted TEXT NOT NULL DEFAULT '', reason TEXT NOT NULL DEFAULT '',
    progress TEXT NOT NULL DEFAULT '', author TEXT NOT NULL, source TEXT NOT NULL, program TEXT, chat INTEGER,
    locked INTEGER NOT NULL DEFAULT 0, recheck TEXT NOT NULL DEFAULT '', deleted INTEGER NOT NULL DEFAULT 0,
    created TEXT NOT NULL, updated TEXT NOT NULL, details TEXT NOT NULL DEFAULT '{}',
    UNIQUE (build, kind, uid)
);
INSERT INTO "entries" VALUES(1,1,'finding','finding_37ce51543ebf7abf6b1ad7cd',NULL,'The password is fixed [function:0x1001860]','',NULL,'',NULL,NULL,2,'verified','','','','analyst','here','7f001a5c96965251793713',NULL,1,'',0,'2027-01-04T23:28:39+00:00','2027-01-04T23:28:39+00:00','{}');
CREATE TABLE entry_evidence (
    entry INTEGER REFERENCES entries, evidence TEXT, stance TEXT NOT NULL, PRIMARY KEY (entry, evidence)
) WITHOUT ROWID;
CREATE TABLE events (
    capture INTEGER, ordinal INTEGER, uid TEXT, ts_utc TEXT, source TEXT NOT NULL, kind TEXT NOT NULL,
    name TEXT NOT NULL, direction TEXT, address INTEGER, details TEXT, PRIMARY KEY (capture, ordinal, uid)
) WITHOUT ROWID;
CREATE TABLE evidence (
    build INTEGER NOT NULL, evidence_id TEXT NOT NULL, source TEXT NOT NULL, source_ref TEXT NOT NULL,
    summary TEXT NOT NULL, classification TEXT, confidence REAL, details TEXT, UNIQUE (build, evidence_id)
);
CREATE TABLE evidence_entities (
    build INTEGER, stable_key TEXT, evidence_id TEXT, PRIMARY KEY (build, stable_key, evidence_id)
) WITHOUT ROWID;
CREATE TABLE imports (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, sha256 TEXT NOT NULL UNIQUE, records INTEGER NOT NULL,
    finished TEXT NOT NULL
);
CREATE TABLE markers (
    capture INTEGER, ordinal INTEGER, name TEXT, details TEXT, PRIMARY KEY (capture, ordinal, name)
) WITHOUT ROWID;
CREATE TABLE programs (
    file_id TEXT, build INTEGER REFERENCES builds, published TEXT NOT NULL DEFAULT '', PRIMARY KEY (file_id, build)
) WITHOUT ROWID;
INSERT INTO "programs" VALUES('7f001a5c96965251793713',1,'');
CREATE TABLE relationships (
    capture INTEGER, source_ref TEXT, kind TEXT, target_ref TEXT, details TEXT,
    PRIMARY KEY (capture, source_ref, kind, target_ref)
) WITHOUT ROWID;
CREATE TABLE slices (
    build INTEGER NOT NULL, entity_key TEXT NOT NULL, uid TEXT NOT NULL, kind TEXT NOT NULL, start_address INTEGER,
    end_address INTEGER, details TEXT, UNIQUE (build, entity_key, uid)
);
CREATE TABLE usage (build INTEGER, uid TEXT, details TEXT, PRIMARY KEY (build, uid)) WITHOUT ROWID;
CREATE INDEX entries_by_subject ON entries (build, coalesce(place, subject), predicate);
CREATE INDEX entries_by_parent ON entries (parent) WHERE parent IS NOT NULL;
CREATE INDEX citations_by_place ON citations (place);
CREATE INDEX entities_by_address ON entities (build, address) WHERE address IS NOT NULL;
CREATE INDEX entities_by_name ON entities (build, name COLLATE NOCASE);
CREATE INDEX edges_by_target ON edges (build, target);
CREATE INDEX entities_by_evidence ON evidence_entities (build, evidence_id);
CREATE INDEX events_by_address ON events (capture, address) WHERE address IS NOT NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('entries',1);
COMMIT;
PRAGMA user_version = 1;
