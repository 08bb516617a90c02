"""Settings, event types and placements."""
