"""The `zonemesh` command."""
