"""A Gaussian posterior over a user's taste."""
