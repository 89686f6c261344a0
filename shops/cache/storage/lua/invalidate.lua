-- KEYS: head, feed, then (entry, lock, waiters) for each name. ARGV: the names, joined by spaces.
-- Deleting the lock is the fence: a load that began before the write can no longer be stored.
local FEED_LENGTH = 1000
local feed = KEYS[2]
local epoch, count, server = head()
for i = 3, #KEYS, 3 do
  redis.call('DEL', KEYS[i], KEYS[i + 1])
  wake(KEYS[i + 2], 'changed')
end
count = count + 1
redis.call('SET', KEYS[1], epoch .. server .. count, 'EX', LIFE_S)
local item = count .. ' ' .. ARGV[1]
if type(redis.pcall('RPUSH', feed, item)) == 'table' then
  redis.call('DEL', feed) -- Someone put another type here.
  redis.call('RPUSH', feed, item)
end
redis.call('LTRIM', feed, -FEED_LENGTH, -1)
redis.call('EXPIRE', feed, LIFE_S)
