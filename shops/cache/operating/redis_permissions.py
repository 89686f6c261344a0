"""Finds out which of the commands that the cache needs Redis refuses."""

from redis.exceptions import AuthenticationError, ResponseError

from ..errors import RedisDown
from ..redis.client import Client

COMMANDS = """
    eval evalsha get set del exists incrby expire pexpire pttl hget hmget hgetall hset hdel hincrby
    zadd zscore zcard zcount zrange zrem zincrby zremrangebyrank xadd xrevrange xread
""".split()  # noqa: SIM905

# Redis asks its ACL before it runs a command, but only if the number of arguments is right. The
# shebang makes an old server or a replica refuse the whole script.
_SCRIPT = """#!lua flags=allow-oom
local refused, k = {}, KEYS[1]
local examples = {
  eval = {'', 0}, evalsha = {'', 0}, xread = {'STREAMS', k, 0},
}
for _, name in ipairs(ARGV) do
  local known, allowed = pcall(redis.acl_check_cmd, name, unpack(examples[name] or {k, k, k, k}))
  if not (known and allowed) then
    refused[#refused + 1] = name
  end
end
return refused
"""


def refusal(client: Client) -> str:
    """What Redis refuses, or "" if it refuses nothing or cannot be reached."""
    client.outage.is_logged = False  # The caller reports it.
    try:
        refused = client.attempt(lambda: client.redis.eval(_SCRIPT, 1, client.prefix, *COMMANDS))
    except RedisDown as error:
        return (
            str(error) if isinstance(error.__cause__, ResponseError | AuthenticationError) else ""
        )
    names = " ".join(f"+{name.decode()}" for name in refused)
    return names and f"Redis refuses commands that the cache needs: {names}."
