# `cpu` with the plain U-Net.
base: cpu
data:
  window: 0
network:
  kind: unet
  width: 24
