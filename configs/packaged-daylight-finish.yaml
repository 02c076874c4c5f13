# The last run of the packaged daylight weights: side lamps, plain clay and closer views.
base: packaged-daylight
data:
  procedural: 0.08
augment:
  scale: [0.5, 5]
  plain: 0.28
scene:
  phone: 0.55
  lamp: 0.55
loss:
  roughness: 2
optimizer:
  rate: 1e-3
  muon_rate: 2e-3
train:
  steps: 12000
  seed: 5
