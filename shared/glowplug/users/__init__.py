"""One user's state."""
