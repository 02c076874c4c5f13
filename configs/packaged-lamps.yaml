# The packaged weights for a moved lamp, from a random start. See docs/model-card.md.
data:
  size: 32
  max_side: 512
  val_share: 0.03
  procedural: 0.15
augment:
  scale: [0.8, 6]
  stretch: 1.5
  blend: 0
  mask: 0.25
  color: 0.6
  roughness: 0.5
  relief: 0.6
  flatten: 0.03
  coat: 0.35
  plain: 0.15
  blackest: 0.02
  form: 0.55
  inlay: 0.4
scene:
  name: lamps
  photos: [3, 16]
  fewest_share: 0.4
  phone: 0.08
network:
  kind: lamps
loss:
  normal: 80
  diffuse: 1.2
  roughness: 1.5
  specular: 0.8
  pixels: 128
  fine_relief: 0.2
  metal: 0.2
  roughness_pattern: 0.05
optimizer:
  rate: 2e-3
  muon_rate: 5e-3
  weight_decay: 0.02
train:
  batch: 16
  steps: 36000
  validate_minutes: 45
speed:
  compile: false
