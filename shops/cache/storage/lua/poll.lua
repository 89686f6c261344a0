-- KEYS: head, feed. ARGV: the epoch and the count that the last poll returned. Returns those
-- two, and the names invalidated since, or '*' when they can no longer all be told.
local epoch, count = head()
if epoch ~= ARGV[1] then return { epoch, count, '*' } end
if count == ARGV[2] then return { epoch, count, '' } end
local behind, names = count - ARGV[2], {}
local items = redis.pcall('LRANGE', KEYS[2], -behind, -1)
for i, item in ipairs(items) do
  local number = (ARGV[2] + i) .. ' '
  if string.sub(item, 1, #number) ~= number then break end
  names[i] = string.sub(item, #number + 1)
end
return { epoch, count, #names == behind and table.concat(names, ' ') or '*' }
