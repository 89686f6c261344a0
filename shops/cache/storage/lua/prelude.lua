-- Put before every script. KEYS[1] is the head: one string of the epoch (16 bytes), the id of the
-- server's history (40), and the number of invalidations that the feed has had in that epoch.
local LIFE_S = 86400

-- A restart or a failover changes the server's id and can bring deleted entries back, so it starts
-- a new epoch, as does a head that was lost.
local function head(replace)
  local info = redis.call('INFO', 'replication')
  local _, before = string.find(info, 'master_replid:', 1, true)
  local server = string.sub(info, before + 1, before + 40)
  local stored = redis.pcall('GET', KEYS[1])
  if type(stored) == 'string' and string.sub(stored, 17, 56) == server and not replace then
    local count = string.match(stored, '^%d+$', 57)
    if count then return string.sub(stored, 1, 16), count, server end
  end
  local epoch = redis.sha1hex(server .. table.concat(redis.call('TIME'), '.')):sub(1, 16)
  redis.call('SET', KEYS[1], epoch .. server .. '0', 'EX', LIFE_S)
  return epoch, '0', server
end

-- The stream exists only while someone waits.
local function wake(waiters, why)
  redis.pcall('XADD', waiters, 'NOMKSTREAM', 'MAXLEN', 1, '*', 'why', why)
end

local function holds(lock, token)
  return redis.pcall('GET', lock) == token
end
