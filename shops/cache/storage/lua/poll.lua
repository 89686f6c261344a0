-- KEYS: head, feed. ARGV: the count and the epoch that the last poll returned. Returns the epoch,
-- the count, and the names invalidated since, or '*' when they can no longer all be told.
local epoch, count = head()
if epoch ~= ARGV[2] then return { epoch, count, '*' } end
if count == ARGV[1] then return { epoch, count, '' } end
local behind = count - ARGV[1]
local news = redis.pcall('LRANGE', KEYS[2], -behind, -1)
return { epoch, count, #news == behind and table.concat(news, ' ') or '*' }
