-- KEYS: feed. ARGV: cursor, its epoch. Returns the epoch, the new cursor, and the names
-- invalidated since the old one, or '*' when they can no longer all be told.
local epoch, newest = head()
if epoch ~= ARGV[2] then return { epoch, newest, '*' } end
if newest == ARGV[1] then return { epoch, newest, '' } end
local entries = redis.call('XRANGE', feed, ARGV[1], '+', 'COUNT', FEED_LENGTH / 2)
if #entries == 0 or entries[1][1] ~= ARGV[1] or entries[#entries][1] ~= newest then
  return { epoch, newest, '*' }
end
local names = {}
for i = 2, #entries do names[i - 1] = entries[i][2][6] end
return { epoch, newest, table.concat(names, ' ') }
