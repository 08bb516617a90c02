"""What is learnt from the event log."""
