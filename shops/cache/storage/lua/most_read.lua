-- KEYS: head, rankings. ARGV: how many. Returns the top names of each, with their scores.
local reply = {}
for i = 2, #KEYS do
  local top = redis.pcall('ZRANGE', KEYS[i], 0, ARGV[1] - 1, 'REV', 'WITHSCORES')
  reply[i - 1] = top.err and {} or top
end
return reply
