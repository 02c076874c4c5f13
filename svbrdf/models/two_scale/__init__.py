"""The network of the packaged weights."""
