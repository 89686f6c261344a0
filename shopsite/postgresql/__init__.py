"""Django's PostgreSQL backend, with a pool that neither stalls in an outage nor outlasts it."""
