"""The learned ranker behind `default`: its features, its network and its training."""
