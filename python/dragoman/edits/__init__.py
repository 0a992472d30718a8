"""Edits as proposals: checked when made, applied only when confirmed, and logged with their inverse."""
