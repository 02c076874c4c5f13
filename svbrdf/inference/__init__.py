"""Using a trained network: predicting, refining, rectifying and evaluating."""
