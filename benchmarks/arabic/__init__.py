"""The Arabic attacks beside TextAttack's own."""
