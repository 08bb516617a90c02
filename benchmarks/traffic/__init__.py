"""Quality on real traffic, by the `next` protocol."""
