# The compact network at 256 × 256, for a GPU: `default` of svbrdf 0.1.0.
# Its runs resume only while this stays as it is.
network:
  kind: compact
train:
  minutes: 20
