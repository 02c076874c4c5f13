# What `svbrdf finetune` runs on real captures: a few gentle steps, since a handful of surfaces is soon learnt by heart.
# The network, data.size and the scene come from the model that it starts from. Any materials beside the captures are
# photographed and scored as for the packaged weights.
base: packaged
data:
  val_share: 0.2
  procedural: 0
optimizer:
  kind: adam
  rate: 1e-4
  warmup_steps: 10
train:
  batch: 4
  steps: 100
  seed: 0
  validate_steps: 50
