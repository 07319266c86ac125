"""Learning a model from labeled cases."""
