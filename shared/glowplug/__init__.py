"""A recommender for users it has never seen."""
