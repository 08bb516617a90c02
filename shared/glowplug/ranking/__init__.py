"""Turns a history into a list: candidates, then scores, then re-ranking."""
