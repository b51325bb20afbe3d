"""How `ppo` makes a plan: its inputs, the moves that it is offered, and its network."""
