"""Another project, with a string key and a UUID key, that has the admin only if asked to."""
