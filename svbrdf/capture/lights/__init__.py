"""Step 4: where the lights were, their colour, and what a backlight shows."""
