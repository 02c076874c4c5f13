"""Materials to train on, and the feeds that turn them into batches of photos."""
