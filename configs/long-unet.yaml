# The gpu recipe cut down for two cores: one U-Net for one photo, by flash or daylight. Needs the timm extra.
base: gpu
data:
  size: 128
augment:
  scale: [0.6, 4]
scene:
  photos: 1
network:
  width: 32
  blocks: 1
loss:
  pixels: 512
train:
  batch: 12
  minutes: 90
  validate_minutes: 15
