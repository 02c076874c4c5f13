# For a GPU: the plain U-Net on a pretrained encoder, with the photos and losses of `default`. Needs the timm extra.
base: default
data:
  size: 256
  window: 0
augment:
  scale: [0.5, 2]
  blackest: 0.009
  foil: 0.05
network:
  kind: unet
  width: 56
  depth: 4
  blocks: 2
  encoder: convnext_atto.d2_in1k
loss:
  pixels: 2048
optimizer:
  warmup_steps: 200
train:
  batch: 16
  minutes: 30
