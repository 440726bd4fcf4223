# The paper's 9-frame model, started from single-frame weights. Give --model a dcgct-h36m run.
extends: dcgct-h36m
model: runs/dcgct-h36m
config:
  num_frames: 9
learning_rate: 1e-3
