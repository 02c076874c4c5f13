"""Step 3: the part of the surface that becomes the material, and the photos on its pixels."""
