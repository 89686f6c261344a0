"""The read path. Start at reader.py."""
