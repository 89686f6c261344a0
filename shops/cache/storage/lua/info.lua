-- KEYS: head. It is a script so that a Cluster runs it on the shard that has our keys.
return redis.call('INFO')
