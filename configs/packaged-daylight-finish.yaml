# The last run of the packaged daylight weights: side lamps, plain clay and closer views.
base: packaged-daylight
data:
  procedural: 0.08
augment:
  scale: [0.5, 5]
  color: 0.9
  plain: 0.22
scene:
  phone: 0.5
  lamp: 0.55
loss:
  roughness: 2
  lighting: 1
  steepness: 0.06
  roughness_pattern: 0.16
optimizer:
  rate: 1e-3
  muon_rate: 2e-3
train:
  steps: 35000
  seed: 6
