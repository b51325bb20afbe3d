"""Training the learned strategies. Only `rllib` and `evolution` need Ray or torch."""
