-- KEYS: head, the count of missing ids, then (entry, lock, waiters) for each name.
-- ARGV: token, epoch, shape, then (bytes, life in ms, 1 if the row exists) for each name.
-- Stores under the fence, releases and wakes. Returns 1 or 0 for each name.
local MISSING_IDS_KEPT = 10000
local same_epoch = head() == ARGV[2]
local stored = {}
for i = 3, #KEYS, 3 do
  local entry, lock, life_ms = KEYS[i], KEYS[i + 1], ARGV[i + 2]
  local mine = holds(lock, ARGV[1])
  if mine and same_epoch then
    if ARGV[i + 3] == '0' then
      -- A scan of ids that do not exist must not fill Redis: past the cap they last a second.
      local count = tonumber(redis.pcall('INCR', KEYS[2])) or math.huge
      redis.call('PEXPIRE', KEYS[2], life_ms, 'NX')
      if count > MISSING_IDS_KEPT then life_ms = 1000 end
    end
    if type(redis.pcall('HSET', entry, ARGV[3], ARGV[i + 1])) == 'table' then
      redis.call('DEL', entry) -- Someone put another type here.
      redis.call('HSET', entry, ARGV[3], ARGV[i + 1])
    end
    redis.call('PEXPIRE', entry, life_ms)
  end
  if mine then
    redis.call('DEL', lock)
    wake(KEYS[i + 2], same_epoch and 'done' or 'changed')
  end
  stored[i / 3] = mine and same_epoch and 1 or 0
end
redis.call('EXPIRE', KEYS[1], LIFE_S)
return stored
