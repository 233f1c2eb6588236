from sources.fixtures import loopback_only, serve, waits  # noqa: F401
