# The last stage of the `compact` weights' first U-Net: more varied materials, more photos. See docs/model-card.md.
base: packaged-maps-1
data:
  procedural: 0.4
  procedural_count: 152
  refresh_steps: 150
augment:
  stretch: 2
  color: 0.7
  roughness: 0.5
  relief: 0.5
scene:
  fewest_share: 0.6
optimizer:
  rate: 1.2e-3
  muon_rate: 3.5e-3
  weight_decay: 0.03
train:
  steps: 5768
  seed: 4
  validate_minutes: 15
