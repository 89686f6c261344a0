-- KEYS: head, then (entry, lock) for each name. ARGV: shape.
-- Returns the epoch, then each entry's bytes and its lock's token, or '' for either.
local function text(reply) return type(reply) == 'string' and reply or '' end
local reply = { (head()) }
for i = 2, #KEYS, 2 do
  reply[i] = text(redis.pcall('HGET', KEYS[i], ARGV[1]))
  reply[i + 1] = text(redis.pcall('GET', KEYS[i + 1]))
end
return reply
