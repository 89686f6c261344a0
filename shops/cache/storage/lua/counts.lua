-- KEYS: head, hashes of counts. Returns each one's fields and values: none if it cannot be read.
local reply = {}
for i = 2, #KEYS do
  local counts = redis.pcall('HGETALL', KEYS[i])
  reply[i - 1] = counts.err and {} or counts
end
return reply
