# The best result on clean photos in minutes on two cores: the two-scale network on small frames.
data:
  size: 64
  window: 32
  procedural: 0.15
augment:
  scale: [1, 8]
scene:
  phone: 0
  no_flash: 0
  fewest_share: 0.8
  misalign: 0
network:
  kind: two-scale
  context_widths: [48, 96, 256]
loss:
  pixels: 256
  relit: 2
optimizer:
  warmup_steps: 20
train:
  batch: 16
  minutes: 20
  validate_minutes: 5
