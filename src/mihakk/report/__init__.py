"""HTML pages and plots, made from results alone."""
