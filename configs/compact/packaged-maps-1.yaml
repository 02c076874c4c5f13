# The `compact` weights' first U-Net, after `compact-cpu`: photos as a phone takes them. See docs/model-card.md.
base: compact-cpu
scene:
  phone: 0.45
  no_flash: 0.04
  misalign: 0.3
  fewest_share: 0.75
network:
  normals: guided
loss:
  normal: 70
optimizer:
  rate: 1.5e-3
  muon_rate: 4e-3
  average: 0.998
train:
  batch: 16
  steps: 7000
  seed: 1
  validate_minutes: 5
