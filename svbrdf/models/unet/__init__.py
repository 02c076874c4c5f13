"""A plain U-Net that grows with its settings."""
