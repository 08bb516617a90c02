"""The HTTP API: publishes requests and feedback, and awaits the answers."""
