"""Strength, detection and speed beside the hosts' built-ins."""
