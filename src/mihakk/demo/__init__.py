"""Both halves on built-in data, with models trained on the spot."""
