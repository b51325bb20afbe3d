"""What the balancer keeps in Redis."""
