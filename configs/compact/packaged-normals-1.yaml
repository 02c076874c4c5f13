# The `compact` weights' second U-Net, for the normals, on many small crops. See docs/model-card.md.
base: packaged-maps-1
data:
  size: 64
  procedural: 0.22
  refresh_steps: 150
scene:
  phone: 0.35
  fewest_share: 0.85
network:
  normals: paired
loss:
  kind: maps
  diffuse: 0
  roughness: 0
  specular: 0
optimizer:
  rate: 2e-3
  muon_rate: 5e-3
  weight_decay: 0.03
train:
  part: normals
  batch: 32
  steps: 11500
  validate_minutes: 10
  seed: 2
