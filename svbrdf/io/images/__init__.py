"""Image files to pixels and back."""

from svbrdf.io.images.writing import FLOAT_SUFFIXES, check_format, encode_image, to_pixels, write_image

__all__ = ["FLOAT_SUFFIXES", "check_format", "encode_image", "to_pixels", "write_image"]
