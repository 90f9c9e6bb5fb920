"""Arabic spelling attacks for TextAttack, and backdoor detection for ART."""
