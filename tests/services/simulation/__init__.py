"""A whole cluster in one thread, on a seeded clock: the real protocol code and Redis scripts."""
