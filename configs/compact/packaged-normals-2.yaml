# The `compact` weights' second U-Net, on full frames and with more augmentation. See docs/model-card.md.
base: packaged-normals-1
data:
  size: 128
  procedural: 0.35
  refresh_steps: 250
augment:
  blend: 0.2
  color: 0.8
  roughness: 0.6
  relief: 0.6
scene:
  fewest_share: 0.8
optimizer:
  rate: 1e-3
  muon_rate: 3e-3
  weight_decay: 0.1
train:
  batch: 16
  steps: 1700
  seed: 3
  validate_minutes: 5
