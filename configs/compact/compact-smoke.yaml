# A tiny compact network.
data:
  size: 32
  max_side: 128
  procedural_count: 16
  val_count: 2
scene:
  photos: [1, 3]
network:
  kind: compact
  widths: [8, 8, 16]
  context_widths: [8, 16, 16]
  relief_widths: [12, 12, 12]
loss:
  pixels: 256
optimizer:
  warmup_steps: 2
train:
  batch: 4
  steps: 10
  log_steps: 5
speed:
  compile: false
