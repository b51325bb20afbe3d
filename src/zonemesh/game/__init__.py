"""The rules: the `Game` interface, and the built-in game."""
