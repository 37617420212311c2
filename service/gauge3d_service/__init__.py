"""The REST API, and the supervisor that runs it with Redis and the workers."""
