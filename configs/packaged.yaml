# The packaged weights: the two-scale network on photos from a simulated phone. See docs/model-card.md.
data:
  size: 128
  window: 64
  window_share: 0.4
  val_share: 0.045
  procedural: 0.3
  procedural_count: 190
  refresh_steps: 400
augment:
  scale: [0.6, 4]
  stretch: 2
  mask: 0.2
  color: 0.6
  roughness: 0.3
  relief: 0.4
  coat: 0.75
scene:
  name: phone
  photos: [1, 5]
  fewest_share: 0.72
  phone: 0.64
  no_flash: 0.03
network:
  kind: two-scale
  context_widths: [48, 96, 256]
loss:
  normal: 25
  pixels: 256
  relit: 2
  relief: 0.2
  steepness: 0.7
  contrast: 0.15
  roughness_pattern: 0.15
optimizer:
  rate: 1.2e-3
  muon_rate: 3e-3
  weight_decay: 0.02
train:
  batch: 40
  steps: 9445
  init: packaged
  seed: 1
  validate_minutes: 20
