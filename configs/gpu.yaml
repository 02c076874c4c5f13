# For a GPU: the plain U-Net on a pretrained encoder, for flash photos and daylight alike. Needs the timm extra.
base: default
data:
  size: 256
  window: 0
augment:
  scale: [0.5, 2]
  blackest: 0.009
  foil: 0.05
  plain: 0.1
scene:
  name: any-light
  no_flash: 0.25
  lamp: 0.4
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
