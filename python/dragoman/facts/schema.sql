-- Addresses are keys (see dragoman/addresses.py), and `end` is inclusive.

CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;

-- Read from the program. Columns are in the order of the engine's rows.

CREATE TABLE sections (
    address INTEGER PRIMARY KEY, end INTEGER, name TEXT, permissions TEXT, initialized INTEGER, loaded INTEGER,
    file_offset INTEGER
);
CREATE TABLE memory (address INTEGER PRIMARY KEY, end INTEGER, bytes BLOB);

-- `thunk` is the function that a thunk finally stands for; a jump with a name of its own is a function like any other.
-- `library` is set for an import.
CREATE TABLE functions (
    address INTEGER PRIMARY KEY, name TEXT, namespace TEXT, source TEXT, signature TEXT, size INTEGER, thunk INTEGER,
    library TEXT, no_return INTEGER, convention TEXT, parameters INTEGER, tags TEXT, decompiler_inputs TEXT
);
CREATE INDEX functions_by_name ON functions (name);
CREATE INDEX functions_imported ON functions (library) WHERE library IS NOT NULL;
CREATE INDEX functions_by_thunk ON functions (thunk) WHERE thunk IS NOT NULL;
CREATE TABLE ranges (function INTEGER, address INTEGER, end INTEGER, PRIMARY KEY (address, function)) WITHOUT ROWID;
CREATE INDEX ranges_by_function ON ranges (function);
CREATE TABLE function_types (function INTEGER, type TEXT, PRIMARY KEY (function, type)) WITHOUT ROWID;
CREATE INDEX function_types_by_type ON function_types (type);

-- `kind` is call, computed-call, jump, flow, read, write, read-write or data. A tail call is a jump.
CREATE TABLE refs (source INTEGER, target INTEGER, kind TEXT, PRIMARY KEY (source, target, kind)) WITHOUT ROWID;
CREATE INDEX refs_by_target ON refs (target);

-- `text` is set for a string. `base_type` is the path of the declared type behind pointers and arrays.
CREATE TABLE data (address INTEGER PRIMARY KEY, end INTEGER, type TEXT, base_type TEXT, text TEXT);

-- `kind` is function, label or import. Labels that Ghidra only generates for display are left out.
CREATE TABLE symbols (
    address INTEGER, name TEXT, namespace TEXT, kind TEXT, source TEXT, is_primary INTEGER, exported INTEGER,
    library TEXT
);
CREATE INDEX symbols_by_address ON symbols (address);
CREATE INDEX symbols_by_name ON symbols (name);
CREATE INDEX symbols_by_namespace ON symbols (namespace) WHERE namespace != '';
CREATE TABLE comments (address INTEGER, kind TEXT, text TEXT);
CREATE INDEX comments_by_address ON comments (address);
CREATE TABLE equates (address INTEGER PRIMARY KEY, names TEXT);
CREATE TABLE types (path TEXT, name TEXT, kind TEXT, size INTEGER, definition TEXT);
CREATE INDEX types_by_path ON types (path);
CREATE INDEX types_by_name ON types (name);
CREATE TABLE type_links (type TEXT, part TEXT, PRIMARY KEY (type, part)) WITHOUT ROWID;

-- Derived from those, by facts/derive.py.

-- Thunks are seen through: no callee is one, and calls from them are left out. `kind` is direct, tail or indirect;
-- facts/dispatch.py adds inferred and unresolved, which the view `calls` leaves out.
CREATE TABLE call_sites (site INTEGER, caller INTEGER, callee INTEGER, kind TEXT);
CREATE INDEX calls_by_caller ON call_sites (caller, callee, kind);
CREATE INDEX calls_by_callee ON call_sites (callee, caller, kind);
CREATE INDEX calls_by_site ON call_sites (site);
CREATE VIEW calls AS SELECT * FROM call_sites WHERE kind NOT IN ('inferred', 'unresolved');
-- Defined data, and undefined bytes that code or a pointer refers to, which run to the next known thing.
-- `text` is set for a string.
CREATE TABLE globals (address INTEGER PRIMARY KEY, end INTEGER, type TEXT, base_type TEXT, text TEXT);
-- What a function refers to other than by calling it: the start of a global, or of a function (`kind` is data).
CREATE TABLE uses (function INTEGER, target INTEGER, site INTEGER, kind TEXT);
CREATE INDEX uses_by_function ON uses (function, target);
CREATE INDEX uses_by_target ON uses (target, function);
CREATE INDEX uses_by_site ON uses (site);
-- Pointers in data to the start of a function or global. `holder` is the global that the pointer lies in.
CREATE TABLE pointers (address INTEGER PRIMARY KEY, target INTEGER, holder INTEGER);
CREATE INDEX pointers_by_target ON pointers (target);
CREATE INDEX pointers_by_holder ON pointers (holder);
-- Tables of function pointers, and C++ classes from their run-time type information. A vtable has a `class`.
CREATE TABLE tables (address INTEGER PRIMARY KEY, class INTEGER);
CREATE TABLE slots (owner INTEGER, offset INTEGER, function INTEGER, PRIMARY KEY (owner, offset)) WITHOUT ROWID;
CREATE INDEX slots_by_function ON slots (function);
CREATE TABLE classes (address INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE bases (class INTEGER, base INTEGER, PRIMARY KEY (class, base)) WITHOUT ROWID;

-- For each function, filled on demand or in the background, and dropped when it may have changed.

CREATE TABLE code (function INTEGER PRIMARY KEY, error TEXT, text TEXT);
CREATE INDEX code_by_error ON code (error);
CREATE TABLE variables (
    function INTEGER, name TEXT, type TEXT, size INTEGER, storage TEXT, first_use INTEGER, parameter INTEGER
);
CREATE INDEX variables_by_function ON variables (function);
CREATE TABLE instructions (address INTEGER PRIMARY KEY, function INTEGER, length INTEGER, text TEXT);
CREATE INDEX instructions_by_function ON instructions (function);
-- `site` is the function's entry for a constant that only the decompiler assembles from several instructions.
CREATE TABLE constants (function INTEGER, site INTEGER, value INTEGER);
CREATE INDEX constants_by_function ON constants (function);
CREATE INDEX constants_by_value ON constants (value);
CREATE INDEX constants_by_site ON constants (site);
-- `position` counts from 1. `constant` is null where the value is computed.
CREATE TABLE arguments (function INTEGER, site INTEGER, position INTEGER, constant INTEGER);
CREATE INDEX arguments_by_function ON arguments (function);
CREATE INDEX arguments_by_site ON arguments (site, position);
-- The target is loaded from the global `slot`, or from `offset` past some pointer.
CREATE TABLE indirect_calls (function INTEGER, site INTEGER, slot INTEGER, offset INTEGER);
CREATE INDEX indirect_calls_by_function ON indirect_calls (function);

-- For each function, filled only when a query needs it.

CREATE TABLE flows (function INTEGER PRIMARY KEY);
CREATE TABLE blocks (address INTEGER PRIMARY KEY, function INTEGER, end INTEGER);
CREATE INDEX blocks_by_function ON blocks (function);
CREATE TABLE block_edges (function INTEGER, source INTEGER, target INTEGER);
CREATE INDEX block_edges_by_function ON block_edges (function);
CREATE INDEX block_edges_by_source ON block_edges (source);
CREATE INDEX block_edges_by_target ON block_edges (target);
CREATE TABLE pcode (function INTEGER, address INTEGER, operation TEXT, text TEXT);
CREATE INDEX pcode_by_function ON pcode (function);
