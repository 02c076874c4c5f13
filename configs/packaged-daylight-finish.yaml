# The last run of the packaged daylight weights: larger frames, side lamps and plain clay.
base: packaged-daylight
data:
  size: 128
  procedural: 0.08
augment:
  scale: [0.45, 4]
  mask: 0.2
  color: 0.9
  plain: 0.15
scene:
  phone: 0.5
  lamp: 0.55
loss:
  roughness: 2
  lighting: 1
  steepness: 0.02
  roughness_pattern: 0.12
optimizer:
  rate: 8e-4
  muon_rate: 1.6e-3
train:
  batch: 8
  steps: 3000
  seed: 6
