"""Photos to a material: reading them, the predictor, and its tiles."""
