"""The read path. It knows keys, bytes and tags, and nothing of SQL or HTTP. Start at reader.py."""
