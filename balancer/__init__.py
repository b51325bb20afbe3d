"""Deciding which server gets which cell, with no sockets or clocks."""
