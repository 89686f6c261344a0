"""One JSON payload for each row of a model. Start at model_cache.py."""
