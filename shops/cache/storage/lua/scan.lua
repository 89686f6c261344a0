-- KEYS: head. ARGV: cursor, pattern. Returns the next cursor and some keys, or nothing if an ACL
-- forbids it. It is a script so that a Cluster runs it on the shard that has our keys.
local page = redis.pcall('SCAN', ARGV[1], 'MATCH', ARGV[2], 'COUNT', 1000)
return not page.err and page
