-- KEYS: head, lock, waiters. ARGV: a lock's life in ms. Returns the stream position to wait
-- from, or nothing if the lock is free. One step, so that no wake-up falls in between.
local lock, waiters = KEYS[2], KEYS[3]
if redis.call('EXISTS', lock) == 0 then return false end
redis.call('PEXPIRE', lock, ARGV[1], 'LT') -- A lock that is not ours must not last for ever.
local last = redis.pcall('XREVRANGE', waiters, '+', '-', 'COUNT', 1)[1]
if not last then redis.call('DEL', waiters) end
local position = last and last[1] or redis.call('XADD', waiters, '*', 'why', '')
redis.call('PEXPIRE', waiters, ARGV[1])
return position
