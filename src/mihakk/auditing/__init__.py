"""An audit from end to end: examples in, and result files out."""
