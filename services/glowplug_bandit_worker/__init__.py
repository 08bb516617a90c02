"""The Faust worker that keeps every user's state and answers requests."""
