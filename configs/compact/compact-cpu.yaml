# The compact network on clean photos, for two cores.
data:
  size: 128
  procedural: 0.15
scene:
  phone: 0
  no_flash: 0
  fewest_share: 0.65
  misalign: 0
network:
  kind: compact
  normals: direct
loss:
  pixels: 1024
train:
  batch: 12
  minutes: 20
  validate_minutes: 5
