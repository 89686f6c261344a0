"""Counts of what each process does, added up in Redis."""
