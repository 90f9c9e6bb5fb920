"""What every job shares: its folder, its checks, its verdict and their provenance."""
