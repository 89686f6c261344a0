-- KEYS: head, entries. ARGV: shape. Returns the epoch, then each entry's bytes or ''.
local reply = { (head()) }
for i = 2, #KEYS do
  local stored = redis.pcall('HGET', KEYS[i], ARGV[1])
  reply[i] = type(stored) == 'string' and stored or ''
end
return reply
