"""Multi-armed bandits over clusters of users, or over other policies."""
