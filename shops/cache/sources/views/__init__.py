"""Cached HTTP responses."""
