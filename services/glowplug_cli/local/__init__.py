"""Kafka and the services as child processes on one machine, with no Docker."""
