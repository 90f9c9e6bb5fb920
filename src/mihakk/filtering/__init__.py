"""`mihakk filter`: find the poisoned rows of a training set."""
