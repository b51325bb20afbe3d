"""What the cluster keeps in Redis."""
