"""The processes of a cluster, and the protocols between them."""
