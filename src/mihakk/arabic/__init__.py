"""The words of a text, and the edits that a writer could make to one. Pure functions."""
