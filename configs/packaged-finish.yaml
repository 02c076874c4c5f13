# The second run of the packaged weights: their U-Net learns the darkest albedo, foil's relief and the roughness's pattern.
base: packaged
data:
  window_share: 1
  val_count: 2
augment:
  blackest: 0.009
  foil: 0.12
  coat: 0.5
loss:
  roughness: 15
  roughness_pattern: 0.6
optimizer:
  rate: 5e-4
  muon_rate: 1e-3
train:
  batch: 16
  steps: 15000
  seed: 4
  freeze_survey: true
