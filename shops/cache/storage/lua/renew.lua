-- KEYS: head, locks. ARGV: token, life in ms.
for i = 2, #KEYS do
  if holds(KEYS[i], ARGV[1]) then redis.call('PEXPIRE', KEYS[i], ARGV[2]) end
end
