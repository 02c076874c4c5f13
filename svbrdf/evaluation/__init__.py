"""A model's figures, on materials with true maps and on real captures."""
