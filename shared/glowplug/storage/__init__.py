"""The store, and the event log's files."""
