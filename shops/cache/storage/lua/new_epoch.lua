-- KEYS: head. Invalidates everything.
return (head(true))
