"""Archives the event log, retrains, validates and publishes models."""
