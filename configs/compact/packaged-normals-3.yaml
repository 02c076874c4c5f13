# The last stage of the `compact` weights' second U-Net. Half of the materials are procedural, because by now it
# knows the library by heart. See docs/model-card.md.
base: packaged-normals-2
data:
  size: 96
  procedural: 0.55
  procedural_count: 152
  refresh_steps: 100
augment:
  rotate: 0.45
  stretch: 2
  blend: 0.15
  mask: 0.1
scene:
  fewest_share: 0.85
optimizer:
  rate: 1.5e-3
  muon_rate: 4e-3
  weight_decay: 0.05
  average: 0.999
train:
  steps: 10930
  seed: 5
  validate_minutes: 15
