"""What people wrote. It is precious: written as it happens, and changed only by numbered migrations."""
