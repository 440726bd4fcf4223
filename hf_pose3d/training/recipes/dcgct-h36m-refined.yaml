# The second stage: the refinement module on a trained model. Give --model a dcgct-h36m run.
extends: dcgct-h36m
model: runs/dcgct-h36m
config:
  use_refinement: true
learning_rate: 1e-5
