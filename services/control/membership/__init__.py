"""Which cell servers and gateways belong to the cluster, and which are alive."""
