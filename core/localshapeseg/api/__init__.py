"""The public entry points: training, segmenting, correcting, measuring and evaluating."""
