"""Twelve standard backdoor attacks, re-created as poison only, on four kinds of network."""
