"""What `manage.py import_shops` does: read a file, check every row, then save them together."""
