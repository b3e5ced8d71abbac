"""What a program that embeds or extends Retentive imports."""

from retentive.server import Server
from serve_app.plugins.tenant import Memories

__all__ = ["Memories", "Server"]
