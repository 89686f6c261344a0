"""From a declaration to JSON bytes: what is loaded, what it depends on, and its shape."""
