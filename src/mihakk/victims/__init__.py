"""Text models under audit, whatever form they came in."""
