"""Sample models for the cache's tests. Only a module that uses `fixtures.zoo` has them watched."""
