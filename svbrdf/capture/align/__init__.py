"""Step 2: how the photos were taken, and where each lies on the first."""
