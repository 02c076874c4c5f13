# The packaged weights' survey learns that a pale patch is no highlight.
base: packaged
data:
  window_share: 0.1
augment:
  label: 0.2
  blackest: 0.009
optimizer:
  rate: 3e-4
  muon_rate: 7e-4
train:
  steps: 2900
  seed: 7
  freeze_detail: true
