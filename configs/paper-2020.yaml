# Deschaintre et al. 2020, "Guided Fine-Tuning for Large-Scale Material Transfer": the network that
# fine-tuning starts from. Then: svbrdf finetune --config paper-2020-finetune --model RUN ...
base: paper-2019
data:
  size: 512
scene:
  name: paper-2020
  photos: 1
  light_jitter: 0.01
network:
  kind: paper-2020
  coordinates: false
  pooling: none
loss:
  epsilon: 0.01
  ms_ssim: 1
optimizer:
  warmup_steps: 0
