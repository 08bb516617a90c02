"""What to fit, the gate that a new model must pass, and model files."""
