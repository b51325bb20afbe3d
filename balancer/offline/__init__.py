"""Running strategies on scenarios and traces, with no cluster."""
