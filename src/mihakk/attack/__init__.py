"""Word scores, searches, victims, and the engine that batches their queries."""
