"""Call a running gateway from Python."""

from barcast.client.unary import forecast

__all__ = ["forecast"]
