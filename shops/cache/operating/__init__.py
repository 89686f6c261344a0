"""What an operator uses to see and steer the cache. The read path imports none of it."""
