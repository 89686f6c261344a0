-- KEYS: feed. Invalidates everything.
return (head(true))
