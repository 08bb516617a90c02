"""What all users are doing: decayed counters and pair tables."""
