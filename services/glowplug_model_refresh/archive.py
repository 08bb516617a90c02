"""What this service has written, for other programs to read."""

from glowplug.storage.archive import Archive

__all__ = ["Archive"]
