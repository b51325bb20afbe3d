"""Why the leader refuses a member or a request."""


class FencedError(Exception):
    """The incarnation that registers is over."""


class ConflictError(Exception):
    """The cluster's present state does not allow this."""


class UnavailableError(Exception):
    """There is no leader that can reach Redis."""
