"""The fault suite: real processes and brokers under load, and an audit afterwards."""
