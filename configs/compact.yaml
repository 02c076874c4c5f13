# The compact network at 256 × 256, for a GPU: `default` of release 0.1.0.
# That release's runs resume only while this stays as it is.
train:
  minutes: 20
