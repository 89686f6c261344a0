-- Every step of the cache that must be atomic. ARGV[1] names the step, and ARGV[2] is a random
-- token for the next epoch, should one begin.
--
-- The head is a hash of the epoch, the position (a count of invalidations), the floor (the newest
-- position trimmed from the changes), each table's last change, and the database's stamps. Only a
-- poll or a new epoch renews its time to live, which so tells when a lease last began.
-- The changes are a sorted set from each tag to the position of its last change.
local head, changes = KEYS[1], KEYS[2]
local LIFE_MS = 86400000
local TABLE_LENGTH = 8 -- Every tag begins with the tag of its table.
local epoch, position, floor

local function new_epoch()
  redis.call('ZREM', changes, epoch or '')
  epoch = ARGV[2]
  redis.call('HSET', head, 'epoch', epoch, 'position', position, 'floor', floor)
  redis.call('ZADD', changes, -1, epoch) -- Shows that the set has not been evicted and made anew.
  redis.call('PEXPIRE', head, LIFE_MS)
  redis.call('PEXPIRE', changes, LIFE_MS)
end

local function read_head()
  local stored = redis.pcall('HMGET', head, 'epoch', 'position', 'floor')
  epoch, position, floor = stored[1], tonumber(stored[2]), tonumber(stored[3])
  if not (epoch and position and floor and redis.pcall('ZSCORE', changes, epoch) == '-1') then
    redis.call('DEL', head, changes)
    position, floor = 0, 0
    new_epoch()
  end
end

-- The fence: whether what was true at that epoch and position is still true.
local table_changed_at = {}
local function is_current(its_epoch, since, tags)
  if its_epoch ~= epoch or not since or since > position then return false end
  if since == position then return true end
  for tag in string.gmatch(tags, '%S+') do
    local name = string.sub(tag, 1, TABLE_LENGTH)
    table_changed_at[name] = table_changed_at[name]
      or tonumber(redis.call('HGET', head, 'table:' .. name)) or 0
    if table_changed_at[name] > since then
      if since < floor or (tonumber(redis.call('ZSCORE', changes, tag)) or 0) > since then
        return false
      end
    end
  end
  return true
end

local function holds(lock, token)
  return redis.pcall('GET', lock) == token
end

-- The waiters' stream exists only while someone waits.
local function release(lock, waiters, word)
  redis.call('DEL', lock)
  redis.pcall('XADD', waiters, 'NOMKSTREAM', 'MAXLEN', 1, '*', 'why', word)
end

local steps = {}

-- KEYS: entries. ARGV: '1' if this is a read, and not just a look.
-- Returns the epoch and position, then each entry's tags and value, or '' for both.
function steps.fetch()
  read_head()
  local reply = { epoch, position }
  for i = 3, #KEYS do
    local entry = redis.pcall('HMGET', KEYS[i], 'epoch', 'position', 'tags', 'value', 'on_trial')
    local since = tonumber(entry[2])
    local current = entry[3] and entry[4] and is_current(entry[1], since, entry[3])
    if current and since < position then redis.call('HSET', KEYS[i], 'position', position) end
    if current and entry[5] and ARGV[3] == '1' then
      redis.pcall('PEXPIRE', KEYS[i], entry[5])
      redis.call('HDEL', KEYS[i], 'on_trial')
    end
    reply[#reply + 1] = current and entry[3] or ''
    reply[#reply + 1] = current and entry[4] or ''
  end
  return reply
end

-- KEYS: the ration's counter, then (entry, lock, waiters) for each entry. ARGV: the ration, then
-- (lock token or '', epoch, position, tags, value, life in ms, cost) for each.
-- Returns the position, then 1 for each entry that was stored and 0 for the others.
function steps.store()
  local TRIAL_MS = 5000
  read_head()
  local reply, at = { position }, 4
  for i = 4, #KEYS, 3 do
    local token, its_epoch, since, tags, value, life_ms, cost = unpack(ARGV, at, at + 6)
    local locked = holds(KEYS[i + 1], token)
    local stored = (locked or token == '') and is_current(its_epoch, tonumber(since), tags)
    if stored then
      local is_new = redis.call('DEL', KEYS[i]) == 0
      redis.call('HSET', KEYS[i], 'epoch', epoch, 'position', position, 'tags', tags, 'value', value)
      if is_new and cost ~= '0' then
        -- A scan must not fill Redis. Past the ration, an entry stays only if it is read again.
        local used = tonumber(redis.pcall('INCRBY', KEYS[3], cost)) or math.huge
        redis.call('PEXPIRE', KEYS[3], life_ms, 'NX')
        if used > tonumber(ARGV[3]) then
          redis.call('HSET', KEYS[i], 'on_trial', life_ms)
          life_ms = math.min(life_ms, TRIAL_MS)
        end
      end
      redis.call('PEXPIRE', KEYS[i], life_ms)
    end
    if locked then release(KEYS[i + 1], KEYS[i + 2], 'done') end
    reply[#reply + 1], at = stored and 1 or 0, at + 7
  end
  return reply
end

-- ARGV: tags, how many the set keeps, and how far the change table has got (low and high).
-- Returns the milliseconds since a lease last began, and the furthest low and high seen before.
function steps.invalidate()
  read_head()
  if ARGV[3] ~= '' then
    position = position + 1
    local tables = {}
    for tag in string.gmatch(ARGV[3], '%S+') do
      redis.call('ZADD', changes, position, tag)
      tables[string.sub(tag, 1, TABLE_LENGTH)] = true
    end
    for name in pairs(tables) do
      redis.call('ZADD', changes, position, name)
      redis.call('HSET', head, 'table:' .. name, position)
    end
    local excess = redis.call('ZCARD', changes) - 1 - ARGV[4]
    if excess > 0 then -- Rank 0 is the epoch.
      floor = tonumber(redis.call('ZRANGE', changes, excess, excess, 'WITHSCORES')[2])
      redis.call('ZREMRANGEBYRANK', changes, 1, excess)
    end
    redis.call('HSET', head, 'position', position, 'floor', floor)
  end
  local seen = redis.call('HMGET', head, 'low', 'high')
  local low, high = tonumber(seen[1]) or 0, tonumber(seen[2]) or 0
  if ARGV[5] then
    if tonumber(ARGV[5]) > high then new_epoch() end -- Changes are gone that no drain reported.
    redis.call('HSET', head, 'low', math.max(low, ARGV[5]), 'high', math.max(high, ARGV[6]))
  end
  local left_ms = redis.call('PTTL', head)
  return { left_ms < 0 and 0 or LIFE_MS - left_ms, low, high }
end

-- ARGV: the epoch and position of the last poll, and the most tags to send.
-- Returns the epoch and position, then each tag changed since, with its position.
function steps.poll()
  read_head()
  local since, news = tonumber(ARGV[4]), {}
  if ARGV[3] == epoch and since > position then new_epoch() end -- Redis has gone back in time.
  redis.call('PEXPIRE', head, LIFE_MS)
  if ARGV[3] ~= epoch or since == position then return { epoch, position, news } end
  if since >= floor and redis.call('ZCOUNT', changes, since + 1, '+inf') <= tonumber(ARGV[5]) then
    news = redis.call('ZRANGE', changes, since + 1, '+inf', 'BYSCORE', 'WITHSCORES')
  else -- Too far behind, so every row of each changed table counts as changed.
    local fields = redis.call('HGETALL', head)
    for i = 1, #fields, 2 do
      local name, changed_at = string.match(fields[i], '^table:(.*)'), fields[i + 1]
      if name and tonumber(changed_at) > since then
        for _, item in ipairs({ name, changed_at, name .. '!', changed_at }) do
          news[#news + 1] = item
        end
      end
    end
  end
  return { epoch, position, news }
end

-- ARGV: a route to the database, and the stamp seen by it. Returns the epoch.
function steps.confirm()
  read_head()
  local known = redis.call('HGET', head, 'stamp:' .. ARGV[3])
  if known and known ~= ARGV[4] then new_epoch() end
  redis.call('HSET', head, 'stamp:' .. ARGV[3], ARGV[4])
  redis.call('PEXPIRE', changes, LIFE_MS)
  return epoch
end

function steps.new_epoch()
  read_head()
  redis.call('HDEL', head, 'low', 'high')
  new_epoch()
end

-- KEYS: locks. ARGV: token, life in ms. What django-redis's lock does, for a batch.
function steps.acquire()
  local taken = {}
  for i = 3, #KEYS do
    taken[i - 2] = redis.call('SET', KEYS[i], ARGV[3], 'NX', 'PX', ARGV[4]) and 1 or 0
  end
  return taken
end

-- KEYS: locks. ARGV: token, life in ms.
function steps.renew()
  for i = 3, #KEYS do
    if holds(KEYS[i], ARGV[3]) then redis.call('PEXPIRE', KEYS[i], ARGV[4]) end
  end
end

-- KEYS: (lock, waiters) for each name. ARGV: token, what to tell the waiters.
function steps.release()
  for i = 3, #KEYS, 2 do
    if holds(KEYS[i], ARGV[3]) then release(KEYS[i], KEYS[i + 1], ARGV[4]) end
  end
end

-- KEYS: locks. Returns each one's token, or ''.
function steps.holders()
  local tokens = {}
  for i = 3, #KEYS do
    local token = redis.pcall('GET', KEYS[i])
    tokens[i - 2] = type(token) == 'string' and token or ''
  end
  return tokens
end

-- KEYS: lock, waiters. ARGV: a lock's life in ms. Returns the place in the stream to wait from,
-- or nothing if the lock is free. It is one step, so that no wake-up falls in between.
function steps.enlist()
  local lock, waiters = KEYS[3], KEYS[4]
  if redis.call('EXISTS', lock) == 0 then return false end
  redis.call('PEXPIRE', lock, ARGV[3], 'LT') -- A lock that is not ours must not last for ever.
  local last = redis.pcall('XREVRANGE', waiters, '+', '-', 'COUNT', 1)[1]
  if not last then redis.call('DEL', waiters) end
  local place = last and last[1] or redis.call('XADD', waiters, '*', 'why', '')
  redis.call('PEXPIRE', waiters, ARGV[3])
  return place
end

return steps[ARGV[1]]()
