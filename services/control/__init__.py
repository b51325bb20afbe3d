"""The control plane: the balancer service, and the client through which members reach it."""
