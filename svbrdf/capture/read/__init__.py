"""Step 1: a first, small look at each photo, and its role."""
