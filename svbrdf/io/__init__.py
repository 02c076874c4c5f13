"""Files: the only code that decodes them."""
