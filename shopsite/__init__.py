"""The runnable site: settings, URLs, serving and the private Redis."""
