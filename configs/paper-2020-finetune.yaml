# The fine-tuning of Deschaintre et al. 2020: two exemplars a sample, joined by a hard Perlin mask.
base: paper-2020
data:
  val_share: 0
augment:
  blend: 0
  mask: 1
train:
  steps: 1000
