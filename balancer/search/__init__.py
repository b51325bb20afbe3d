"""The search behind `anneal` and `genetic`: what a plan costs, and ways to lower it."""
