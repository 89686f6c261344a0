-- KEYS: head, then (lock, waiters) for each name. ARGV: token, what to tell the waiters.
for i = 2, #KEYS, 2 do
  if holds(KEYS[i], ARGV[1]) then
    redis.call('DEL', KEYS[i])
    wake(KEYS[i + 1], ARGV[2])
  end
end
