"""Made-up crowds, by name."""
