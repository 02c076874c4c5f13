# What `svbrdf finetune` runs: exemplars joined by hard Perlin masks, at many scales and angles, without flash.
# The network and data.size come from the model that it starts from.
data:
  val_share: 0
  procedural: 0
augment:
  rotate: 0.3
  scale: [0.7, 5]
  repeats: 8
  blend: 0
  mask: 1
  color: 0
  roughness: 0
  relief: 0
scene:
  name: ambient
  photos: 1
loss:
  diffuse: 3
  roughness: 2
  pixels: 1024
optimizer:
  rate: 2e-3
  muon_rate: 5e-3
  warmup_steps: 10
train:
  batch: 6
  minutes: 5
