"""A client for any game: it learns the game's types from the server. See docs/clients.md."""

from zonemesh.client.asynchronous import Client, Refused
from zonemesh.client.blocking import BlockingClient
from zonemesh.client.session import Event, Session
from zonemesh.client.view import Entity
from zonemesh.services.protocol.player import ProtocolError, Refusal

__all__ = [
    "BlockingClient",
    "Client",
    "Entity",
    "Event",
    "ProtocolError",
    "Refusal",
    "Refused",
    "Session",
]
