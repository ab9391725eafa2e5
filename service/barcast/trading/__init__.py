"""From a model's wish to an order that a broker accepts."""
