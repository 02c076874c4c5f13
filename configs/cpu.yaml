# The best result in minutes on two cores: small crops and batches, and clean photos only.
data:
  size: 128
  procedural: 0.15
scene:
  phone: 0
  no_flash: 0
  fewest_share: 0.65
  misalign: 0
network:
  normals: direct
loss:
  pixels: 1024
train:
  batch: 12
  minutes: 20
  validate_minutes: 5
