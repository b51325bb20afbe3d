"""What every process needs: settings, clock, RPC, probes and metrics."""
