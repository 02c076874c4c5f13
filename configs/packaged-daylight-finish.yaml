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
  rate: 8e-4
  muon_rate: 1.5e-3
train:
  steps: 20000
  seed: 6
