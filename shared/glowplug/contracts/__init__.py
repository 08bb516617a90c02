"""Records on the wire, limits and errors."""
