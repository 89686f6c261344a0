#!lua flags=allow-oom
-- KEYS: the process's receipt, then the keys to add to. ARGV: the report's number, JSON
-- with [kind, life in s, {field: amount}] for each of those keys, and the length of a ranking.
-- Returns a refusal rather than raise it: counts that fail must not take the cache down.
local RECEIPT_LIFE_S = 3600
if redis.pcall('GET', KEYS[1]) == ARGV[1] then return false end
redis.call('SET', KEYS[1], ARGV[1], 'EX', RECEIPT_LIFE_S)
local refusal = false
local function try(...)
  local reply = redis.pcall(...)
  refusal = refusal or type(reply) == 'table' and reply.err
end
for i, addition in ipairs(cjson.decode(ARGV[2])) do
  local key, kind, life_s, amounts = KEYS[i + 1], unpack(addition)
  for field, amount in pairs(amounts) do
    if kind == 'ranking' then
      try('ZINCRBY', key, amount, field)
    else
      try('HINCRBY', key, field, amount)
    end
  end
  if kind == 'ranking' then try('ZREMRANGEBYRANK', key, 0, -ARGV[3] - 1) end
  try('EXPIRE', key, life_s)
end
return refusal
