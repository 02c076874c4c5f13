"""The `daylight` kind."""
