"""Training the learned strategies. Only `trainers` needs Ray or torch."""
