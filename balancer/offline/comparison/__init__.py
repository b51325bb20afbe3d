"""Strategies side by side: running them, summing up, and reporting."""
