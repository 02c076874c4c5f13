# The last run of the packaged weights: their U-Net learns the darkest albedo, foil's relief and the roughness's pattern.
base: packaged
data:
  window: 0
  val_count: 2
augment:
  blackest: 0.009
  foil: 0.12
  coat: 0.5
loss:
  roughness: 15
  roughness_pattern: 0.7
optimizer:
  rate: 5e-4
  muon_rate: 8e-4
train:
  batch: 8
  steps: 7000
  seed: 4
  freeze_survey: true
