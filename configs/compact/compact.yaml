# The compact network at 256 × 256, for a GPU.
network:
  kind: compact
train:
  minutes: 20
