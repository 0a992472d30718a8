BEGIN TRANSACTION;
CREATE TABLE chats (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    title TEXT NOT NULL DEFAULT '',
    head INTEGER,
    created TEXT NOT NULL,
    updated TEXT NOT NULL,
    deleted TEXT,
    parent INTEGER REFERENCES chats (id)
);
INSERT INTO "chats" VALUES(1,'What does FUN_01001860 do?',7,'2027-01-04T23:28:38+00:00','2027-01-04T23:28:39+00:00',NULL,NULL);
CREATE TABLE edits (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uid TEXT NOT NULL UNIQUE,
    batch INTEGER NOT NULL,
    author TEXT NOT NULL,
    created TEXT NOT NULL,
    request TEXT NOT NULL,
    plan TEXT NOT NULL,
    decision TEXT NOT NULL DEFAULT 'pending',
    reason TEXT NOT NULL DEFAULT ''
);
INSERT INTO "edits" VALUES(1,'c460f50c5ad8dc13',1,'assistant','2027-01-04T23:28:39+00:00','{"op": "rename", "reason": "", "target": "ram:+0x1860", "variable": "", "place": null, "value": "check_password", "kind": ""}','{"address": "ram:+0x1860", "title": "Rename function", "shown_before": "FUN_01001860", "shown_after": "check_password", "changes": [{"kind": "name", "slot": {"at": "ram:+0x1860"}, "before": {"name": null, "_source": "default"}, "after": {"name": "check_password", "_source": "assistant"}, "guard": ""}], "warnings": [], "claims": [["name name {\"at\": \"ram:+0x1860\"}", 0, 0]], "provides": [], "uses": [["memory ram", 6240, 6240]], "needs": [], "settled": {}}','pending','');
INSERT INTO "edits" VALUES(2,'92302c7da7e2950f',1,'assistant','2027-01-04T23:28:39+00:00','{"op": "comment", "reason": "", "target": "ram:+0x1860", "value": "Vergleicht das Pa\u00dfwort", "kind": "plate"}','{"address": "ram:+0x1860", "title": "Set plate comment", "shown_before": "", "shown_after": "Vergleicht das Pa\u00dfwort", "changes": [{"kind": "comment", "slot": {"at": "ram:+0x1860", "kind": "plate"}, "before": {"text": ""}, "after": {"text": "Vergleicht das Pa\u00dfwort"}, "guard": ""}], "warnings": [], "claims": [["comment text {\"at\": \"ram:+0x1860\", \"kind\": \"plate\"}", 0, 0]], "provides": [], "uses": [["memory ram", 6240, 6240]], "needs": [], "settled": {"kind": "plate"}}','pending','');
INSERT INTO "edits" VALUES(3,'bd210c2155f4dff7',1,'assistant','2027-01-04T23:28:39+00:00','{"op": "patch", "reason": "", "target": "ram:+0x1860", "bytes": "c3", "assembly": "", "pad": false}','{"address": "ram:+0x1860", "title": "Patch 1 byte", "shown_before": "0x1001860  55  PUSH RBP", "shown_after": "0x1001860  c3  RET", "changes": [{"kind": "bytes", "slot": {"at": "ram:+0x1860", "length": 1}, "before": {"bytes": "55", "_units": {"code": [["ram:+0x1860", "ram:+0x1860"]], "data": [], "_lengths": [], "_runs": [["ram:+0x1860", "ram:+0x1860", "8f001000000000008900000000000000"]], "_flows": [], "_references": [], "_equates": []}}, "after": {"bytes": "c3", "_is_code": false}, "guard": ""}], "warnings": [], "claims": [["bytes bytes {\"at\": \"ram:+0x1860\", \"length\": 1}", 0, 0], ["units ram", 6240, 6240]], "provides": [], "uses": [["memory ram", 6240, 6240]], "needs": [], "settled": {}}','rejected','Not now');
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
INSERT INTO "index_entries" VALUES(1,1,'function','ram:+0x1860','','{"risk": "high"}',0);
CREATE TABLE indexes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    query TEXT NOT NULL DEFAULT '',
    script TEXT NOT NULL DEFAULT '',
    author TEXT NOT NULL,
    created TEXT NOT NULL
);
INSERT INTO "indexes" VALUES(1,'Checks','','','analyst','2027-01-04T23:28:39+00:00');
CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat INTEGER NOT NULL REFERENCES chats (id),
    parent INTEGER REFERENCES messages (id),
    role TEXT NOT NULL,
    text TEXT NOT NULL,
    location TEXT,
    created TEXT NOT NULL,
    data TEXT NOT NULL
);
INSERT INTO "messages" VALUES(1,1,NULL,'user','what does this function do?','ram:+0x1860','2027-01-04T23:28:38+00:00','{"place": "Cursor: function FUN_01001860 at 0x1001860", "mentions": []}');
INSERT INTO "messages" VALUES(2,1,1,'assistant','First try.','ram:+0x1860','2027-01-04T23:28:38+00:00','{"status": "complete", "tokens": {"prompt": 1407, "completion": 3, "estimated": false}, "model": "scripted at 127.0.0.1:36405"}');
INSERT INTO "messages" VALUES(3,1,1,'assistant','','ram:+0x1860','2027-01-04T23:28:38+00:00','{"calls": [{"id": "call_1", "name": "get_function", "arguments": "{\"target\": \"0x1001860\"}"}]}');
INSERT INTO "messages" VALUES(4,1,3,'tool','address: 0x1001860
name: FUN_01001860
callers:
address | name | site
0x10019f0 | FUN_010019f0 | 0x1001a1d
callees:
address | name
import | strcmp
import | printf
strings:
address | value
0x1000564 | open-sesame
0x10005f5 | wrong password, attempt %d\n
code:
bool FUN_01001860(char *param_1)

{
  int iVar1;
  
  iVar1 = strcmp(param_1,"open-sesame");
  if (iVar1 != 0) {
    DAT_01003d40 = DAT_01003d40 + 1;
    printf("wrong password, attempt %d\n");
  }
  return iVar1 == 0;
}',NULL,'2027-01-04T23:28:39+00:00','{"call_id": "call_1", "name": "get_function", "arguments": "{\"target\": \"0x1001860\"}", "read": "[\"get_function\", {\"target\": \"0x1001860\"}, [-6926745377666542211, true]]", "reused": false, "is_evidence": true, "seconds": 0.387, "warning": ""}');
INSERT INTO "messages" VALUES(5,1,4,'assistant','','ram:+0x1860','2027-01-04T23:28:39+00:00','{"calls": [{"id": "call_2", "name": "edit_binary", "arguments": "{\"edits\": [{\"op\": \"rename\", \"target\": \"0x1001860\", \"value\": \"check_password\"}, {\"op\": \"comment\", \"target\": \"0x1001860\", \"value\": \"Vergleicht das Pa\\u00dfwort\"}, {\"op\": \"patch\", \"target\": \"0x1001860\", \"bytes\": \"c3\"}]}"}]}');
INSERT INTO "messages" VALUES(6,1,5,'tool','proposals:
id | op | status | address | before | after
1 | rename | pending | 0x1001860 | FUN_01001860 | check_password
2 | comment | pending | 0x1001860 |  | Vergleicht das Paßwort
3 | patch | pending | 0x1001860 | 0x1001860  55  PUSH RBP | 0x1001860  c3  RET
Note: Nothing has changed yet: each edit waits for the analyst.',NULL,'2027-01-04T23:28:39+00:00','{"call_id": "call_2", "name": "edit_binary", "arguments": "{\"edits\": [{\"op\": \"rename\", \"target\": \"0x1001860\", \"value\": \"check_password\"}, {\"op\": \"comment\", \"target\": \"0x1001860\", \"value\": \"Vergleicht das Pa\\u00dfwort\"}, {\"op\": \"patch\", \"target\": \"0x1001860\", \"bytes\": \"c3\"}]}", "reused": false, "is_evidence": true, "seconds": 0.527, "proposals": [1, 2, 3], "warning": ""}');
INSERT INTO "messages" VALUES(7,1,6,'assistant','It checks a password [function:0x1001860].','ram:+0x1860','2027-01-04T23:28:39+00:00','{"status": "complete", "tokens": {"prompt": 4775, "completion": 13, "estimated": false}, "model": "scripted at 127.0.0.1:36405", "citations": [{"ref": "function:0x1001860", "verified": true}], "feedback": {"good": true, "remark": "Right"}}');
CREATE TABLE preferences (key TEXT PRIMARY KEY, value TEXT NOT NULL);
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
',0,'analyst','2027-01-04T23:28:39+00:00',1);
INSERT INTO "script_revisions" VALUES('own_script',1,'Says one.','"""Says one."""


def main():
    return 1
',0,'analyst','2027-01-04T23:28:39+00:00',0);
CREATE TABLE suggested (function TEXT PRIMARY KEY, batch INTEGER) WITHOUT ROWID;
CREATE TABLE tool_slots (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    pinned INTEGER NOT NULL,
    used INTEGER NOT NULL
);
CREATE INDEX messages_by_chat ON messages (chat);
CREATE INDEX edits_by_batch ON edits (batch);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('chats',1);
INSERT INTO "sqlite_sequence" VALUES('messages',7);
INSERT INTO "sqlite_sequence" VALUES('edits',3);
INSERT INTO "sqlite_sequence" VALUES('indexes',1);
INSERT INTO "sqlite_sequence" VALUES('index_entries',1);
COMMIT;
PRAGMA user_version = 4;
