# The last run of the packaged daylight weights: side lamps, plain clay and closer views.
base: packaged-daylight
augment:
  scale: [0.4, 6]
  plain: 0.35
scene:
  phone: 0.65
  lamp: 0.5
train:
  steps: 1035
  seed: 3
