# The network, photos and losses of the packaged weights, from a random start.
# `svbrdf train --dry-run` prints every setting.
base: packaged
data:
  val_share: 0.08
optimizer:
  rate: 1.5e-3
  muon_rate: 4e-3
  warmup_steps: 20
train:
  minutes: 20
  init: null
  seed: 0
  validate_minutes: 5
