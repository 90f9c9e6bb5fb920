"""`mihakk unlearn`: remove a backdoor from a model, and check that it has gone."""
