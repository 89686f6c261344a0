-- KEYS: head, locks. ARGV: token, life in ms. What django-redis's lock does, for a batch.
local taken = {}
for i = 2, #KEYS do
  taken[i - 1] = redis.call('SET', KEYS[i], ARGV[1], 'NX', 'PX', ARGV[2]) and 1 or 0
end
return taken
