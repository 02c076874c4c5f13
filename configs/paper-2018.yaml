# Deschaintre et al. 2018, "Single-Image SVBRDF Capture with a Rendering-Aware Deep Network".
# To train on the authors' strips, add: --set data.feed=files --set data.photo_encoding=linear
base: paper-2019
scene:
  name: plane
  photos: 1
network:
  kind: paper-2018
  coordinates: false
  pooling: none
loss:
  kind: render
  grazing: 0.05
  light: 1
  epsilon: 0.01
optimizer:
  warmup_steps: 0
