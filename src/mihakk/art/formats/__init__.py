"""The forms in which a model arrives. Each opens without running any code that came with it."""
