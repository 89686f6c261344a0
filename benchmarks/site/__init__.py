"""What runs inside Django: the site as each contender would build it."""
