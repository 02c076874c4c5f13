"""Writing a material for other programs, one module a target."""
