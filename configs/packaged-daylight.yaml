# The packaged weights for photos without a flash. See docs/model-card.md.
data:
  size: 64
  val_share: 0.045
  procedural: 0.15
  procedural_count: 190
  refresh_steps: 1000
augment:
  scale: [0.8, 6]
  stretch: 1.5
  mask: 0.1
  color: 0.6
  roughness: 0.6
  relief: 0.6
  coat: 0.05
  matte: 0.8
scene:
  name: daylight
  photos: 1
  phone: 0.4
  even: 0.2
network:
  kind: daylight
  context_widths: [32, 96, 256]
loss:
  normal: 40
  roughness: 1
  specular: 0.5
  pixels: 128
  lighting: 0.7
  relief: 0.02
  steepness: 0.1
  contrast: 0.02
  roughness_pattern: 0.04
optimizer:
  rate: 1.2e-3
  muon_rate: 3e-3
  weight_decay: 0.02
train:
  batch: 24
  steps: 16600
  init: packaged
  validate_minutes: 20
