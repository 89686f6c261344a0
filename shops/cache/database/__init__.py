"""Threads, connections and queries that keep a load quick and bounded."""
