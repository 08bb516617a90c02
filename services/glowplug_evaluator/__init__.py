"""Evaluator what users were served and exports it to Prometheus."""
