-- Addresses are in their stored form: a space, and a distance from the image base.

CREATE TABLE preferences (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A chat's messages form a tree, and `head` is the last message of the branch on show.
-- A sub-investigation has a `parent`.
CREATE TABLE chats (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    title TEXT NOT NULL DEFAULT '',
    head INTEGER,
    created TEXT NOT NULL,
    updated TEXT NOT NULL,
    deleted TEXT,
    parent INTEGER REFERENCES chats (id)
);

-- `role` is user, note, assistant, tool or conclusion. `data` is JSON.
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
CREATE INDEX messages_by_chat ON messages (chat);

-- Whether an edit is applied or reverted is marked in the program, under `uid`. `decision` holds the rest: pending,
-- rejected, stale or failed. `request` and `plan` are JSON.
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
