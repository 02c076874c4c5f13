# Deschaintre et al. 2019, "Flexible SVBRDF Capture with a Multi-Image Deep Network".
data:
  size: 256
  procedural: 0
augment:
  flip: false
  rotate: 0
  scale: 1
  blend: 1
  mask: 0
  color: 0
  roughness: 0
  relief: 0
  roughness_floor: 0.1
scene:
  name: paper-2019
  photos: [1, 5]
  fewest_share: 0
  misalign: 0
network:
  kind: paper-2019
loss:
  kind: mixed
  maps_weight: 0.1
  normal: 1
  diffuse: 1
  roughness: 1
  specular: 1
  grazing: 0.1
  light: 1.5
  epsilon: 0.1
  pixels: 0
optimizer:
  kind: adam
  rate: 2e-5
  betas: [0.5, 0.999]
  weight_decay: 0
  schedule: constant
  warmup_steps: 2000
  clip: 0
  average: 0
train:
  batch: 8
  steps: 400000
  validate_minutes: 10
  save_minutes: 10
