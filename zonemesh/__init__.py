"""Zonemesh: one seamless game world on many servers."""
