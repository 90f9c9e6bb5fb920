"""`mihakk scan` and `mihakk.scan`, from reading the inputs to writing the verdict."""
