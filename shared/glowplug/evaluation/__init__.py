"""Replays held-out users against policies and scores the result."""
