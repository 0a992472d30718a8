-- Addresses are kept as if the build were loaded at its `origin`, which never changes: see evidence/frames.py.
-- A `place` is such an address in hex, `space:0x20` in another address space, or `import:NAME`.
-- `details` is a JSON object with the fields of a record that have no column.

CREATE TABLE builds (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, sha256 TEXT UNIQUE, label TEXT NOT NULL, origin INTEGER,
    image_base INTEGER, key_digits INTEGER NOT NULL DEFAULT 0, details TEXT NOT NULL DEFAULT '{}',
    revision INTEGER -- changes with its imported records
);
-- Every id that a tool has given the build.
CREATE TABLE build_names (name TEXT PRIMARY KEY, build INTEGER NOT NULL REFERENCES builds) WITHOUT ROWID;
-- The Ghidra programs of a build, and a hash of the published entries that were last read from each.
CREATE TABLE programs (
    file_id TEXT, build INTEGER REFERENCES builds, published TEXT NOT NULL DEFAULT '', PRIMARY KEY (file_id, build)
) WITHOUT ROWID;
CREATE TABLE imports (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, sha256 TEXT NOT NULL UNIQUE, records INTEGER NOT NULL,
    finished TEXT NOT NULL
);

-- The notebook. A finding is a claim, and imported claims, gaps, investigations and failed attempts are entries too.
-- `status` is the analyst's verdict, and `asserted` is the status that somebody else gave an imported entry.
-- `source` is here, carry, import, program or archive.
-- `locked` is set once the analyst has written, edited or judged it.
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
CREATE INDEX entries_by_subject ON entries (build, coalesce(place, subject), predicate);
CREATE INDEX entries_by_parent ON entries (parent) WHERE parent IS NOT NULL;
-- `stance` is supports, opposes, or about for the subject. `fingerprint` is a hash of what was there when it was cited.
CREATE TABLE citations (
    entry INTEGER REFERENCES entries, stance TEXT, place TEXT, kind TEXT, fingerprint TEXT NOT NULL,
    PRIMARY KEY (entry, stance, place)
) WITHOUT ROWID;
CREATE INDEX citations_by_place ON citations (place);
CREATE TABLE entry_evidence (
    entry INTEGER REFERENCES entries, evidence TEXT, stance TEXT NOT NULL, PRIMARY KEY (entry, evidence)
) WITHOUT ROWID;

-- What other tools exported. A Ghidra program's own entities and edges are read from its facts.

CREATE TABLE entities (
    build INTEGER NOT NULL, stable_key TEXT NOT NULL, kind TEXT NOT NULL, name TEXT, address INTEGER, size INTEGER,
    namespace TEXT, signature TEXT, decompiler TEXT, details TEXT, UNIQUE (build, stable_key)
);
CREATE INDEX entities_by_address ON entities (build, address) WHERE address IS NOT NULL;
CREATE INDEX entities_by_name ON entities (build, name COLLATE NOCASE);
CREATE TABLE edges (
    build INTEGER, source TEXT, kind TEXT, target TEXT, uid TEXT, source_address INTEGER, target_address INTEGER,
    details TEXT, PRIMARY KEY (build, source, kind, target, uid)
) WITHOUT ROWID;
CREATE INDEX edges_by_target ON edges (build, target);
CREATE TABLE slices (
    build INTEGER NOT NULL, entity_key TEXT NOT NULL, uid TEXT NOT NULL, kind TEXT NOT NULL, start_address INTEGER,
    end_address INTEGER, details TEXT, UNIQUE (build, entity_key, uid)
);
CREATE TABLE evidence (
    build INTEGER NOT NULL, evidence_id TEXT NOT NULL, source TEXT NOT NULL, source_ref TEXT NOT NULL,
    summary TEXT NOT NULL, classification TEXT, confidence REAL, details TEXT, UNIQUE (build, evidence_id)
);
CREATE TABLE evidence_entities (
    build INTEGER, stable_key TEXT, evidence_id TEXT, PRIMARY KEY (build, stable_key, evidence_id)
) WITHOUT ROWID;
CREATE INDEX entities_by_evidence ON evidence_entities (build, evidence_id);
CREATE TABLE artifacts (build INTEGER, uid TEXT, details TEXT, PRIMARY KEY (build, uid)) WITHOUT ROWID;
CREATE TABLE usage (build INTEGER, uid TEXT, details TEXT, PRIMARY KEY (build, uid)) WITHOUT ROWID;

-- Captures. `capture` is the id of a row in `captures`.

CREATE TABLE captures (
    id INTEGER PRIMARY KEY, build INTEGER NOT NULL, capture_id TEXT NOT NULL, scenario TEXT NOT NULL, details TEXT,
    UNIQUE (build, capture_id)
);
CREATE TABLE events (
    capture INTEGER, ordinal INTEGER, uid TEXT, ts_utc TEXT, source TEXT NOT NULL, kind TEXT NOT NULL,
    name TEXT NOT NULL, direction TEXT, address INTEGER, details TEXT, PRIMARY KEY (capture, ordinal, uid)
) WITHOUT ROWID;
CREATE INDEX events_by_address ON events (capture, address) WHERE address IS NOT NULL;
CREATE TABLE markers (
    capture INTEGER, ordinal INTEGER, name TEXT, details TEXT, PRIMARY KEY (capture, ordinal, name)
) WITHOUT ROWID;
CREATE TABLE relationships (
    capture INTEGER, source_ref TEXT, kind TEXT, target_ref TEXT, details TEXT,
    PRIMARY KEY (capture, source_ref, kind, target_ref)
) WITHOUT ROWID;
CREATE TABLE capture_artifacts (capture INTEGER, path TEXT, details TEXT, PRIMARY KEY (capture, path)) WITHOUT ROWID;
