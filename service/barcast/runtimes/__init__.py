"""Ways to run a model version's network."""
