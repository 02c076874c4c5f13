# For a GPU: the compact network at 256 × 256, on clean and phone-like photos, one to five of them.
# Every setting that a config leaves out has the value that `svbrdf train --dry-run` prints.
train:
  minutes: 20
