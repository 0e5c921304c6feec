from tests.support.sweep_fixtures import serve, short_waits, sweep  # noqa: F401
