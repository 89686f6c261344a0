-- Put before every script. KEYS[1] is the feed: a capped stream of what was invalidated.
-- Each of its entries carries the epoch and the id of the server's history.
local feed = KEYS[1]
local FEED_LENGTH, FEED_LIFE_S = 2000, 86400

local function append(epoch, server, names)
  local id = redis.call('XADD', feed, 'MAXLEN', '~', FEED_LENGTH, '*',
    'epoch', epoch, 'server', server, 'names', names)
  redis.call('EXPIRE', feed, FEED_LIFE_S)
  return id
end

-- The newest entry's epoch, id and server. A restart or a failover changes the server and can
-- bring deleted entries back, so it starts a new epoch, as does a feed that was lost.
local function head(replace)
  local server = string.match(redis.call('INFO', 'replication'), 'master_replid:(%x+)')
  local last = redis.pcall('XREVRANGE', feed, '+', '-', 'COUNT', 1)[1]
  if last and last[2][4] == server and not replace then
    return last[2][2], last[1], server
  end
  local epoch = redis.sha1hex(server .. table.concat(redis.call('TIME'), '.')):sub(1, 16)
  redis.call('DEL', feed)
  return epoch, append(epoch, server, ''), server
end

-- The stream exists only while someone waits.
local function wake(waiters, why)
  redis.pcall('XADD', waiters, 'NOMKSTREAM', 'MAXLEN', 1, '*', 'why', why)
end

local function holds(lock, token)
  return redis.pcall('GET', lock) == token
end
