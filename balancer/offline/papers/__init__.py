"""The experiments of two published papers: their settings, and our figures beside theirs."""
