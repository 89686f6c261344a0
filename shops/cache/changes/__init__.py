"""From a write to an invalidation: triggers, the change table and its drains."""
