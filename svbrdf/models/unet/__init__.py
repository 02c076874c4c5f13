"""A plain U-Net that grows with its settings."""

from svbrdf.models.unet.network import UNet

__all__ = ["UNet"]
