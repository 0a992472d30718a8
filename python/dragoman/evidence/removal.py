"""Takes imported records out of the store again."""

from typing import Any

from dragoman.evidence.store import CAPTURE_PARTS, Build, EvidenceStore


def remove_capture(store: EvidenceStore, number: int) -> None:
    with store.transaction():
        for table in CAPTURE_PARTS:
            store.execute(f"DELETE FROM {table} WHERE capture = ?", (number,))
        store.execute("DELETE FROM captures WHERE id = ?", (number,))


def forget_imports(store: EvidenceStore, build: Build) -> dict[str, Any]:
    own = (build.id,)
    theirs = "SELECT id FROM entries WHERE build = ?1 AND source = 'import' AND NOT locked"
    with store.transaction():
        for number in store.column("SELECT id FROM captures WHERE build = ?", own):
            remove_capture(store, number)
        for table in ("citations", "entry_evidence"):
            store.execute(f"DELETE FROM {table} WHERE entry IN ({theirs})", own)
        store.execute(f"DELETE FROM entries WHERE id IN ({theirs})", own)
        for table in ("entities", "edges", "slices", "artifacts", "usage"):
            store.execute(f"DELETE FROM {table} WHERE build = ?", own)
        used = "SELECT evidence FROM entry_evidence JOIN entries AS e ON e.id = entry WHERE e.build = ?1"
        for table in ("evidence", "evidence_entities"):
            store.execute(f"DELETE FROM {table} WHERE build = ?1 AND evidence_id NOT IN ({used})", own)
        store.execute("UPDATE builds SET revision = random() WHERE id = ?", own)
        kept = store.value("SELECT count(*) FROM entries WHERE build = ?", own)
        if not kept and not store.value("SELECT 1 FROM programs WHERE build = ?", own):
            store.execute("DELETE FROM build_names WHERE build = ?", own)
            store.execute("DELETE FROM builds WHERE id = ?", own)
    return {"forgotten": build.name, "entries_kept": kept}
