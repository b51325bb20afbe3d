"""The names under which the cluster keeps things in Redis."""

FORMAT = 1
"""The version of all that is stored. A balancer refuses data of a later one."""

PREFIX = "zonemesh:"

GENERATION = PREFIX + "generation"
"""A random text, new whenever Redis is found empty. Every script that writes checks it."""
LIVE = PREFIX + "live"
"""The set of live incarnations. Leaving it is being fenced."""
RECLAIMING = PREFIX + "reclaiming"
"""Exists from the start of a generation until servers have written their avatars back."""

CLUSTER = PREFIX + "cluster"
"""A hash: format, world, epoch, plan and strategy."""
LEASE = PREFIX + "lease"
"""Names the leader, and expires unless it is renewed."""
HISTORY = PREFIX + "history"
"""A list of the latest plans' records, the newest first."""
POLICIES = PREFIX + "policies"
"""A hash of uploaded policy files by name."""
BALANCERS = PREFIX + "balancers"
"""The balancers' REST addresses, scored by when each was last present."""
