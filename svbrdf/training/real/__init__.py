"""Learning from real captures, which have no true maps: reading them, their feed, and their loss."""
