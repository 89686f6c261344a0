-- KEYS: feed, then (entry, lock, waiters) for each name. ARGV: the names, joined by spaces.
-- Deleting the lock is the fence: a load that began before the write can no longer be stored.
local epoch, _, server = head()
for i = 2, #KEYS, 3 do
  redis.call('DEL', KEYS[i], KEYS[i + 1])
  wake(KEYS[i + 2], 'changed')
end
return append(epoch, server, ARGV[1])
