# The paper's 243-frame model. Give --model a dcgct-h36m run that was trained with --config.num-hidden-layers 4.
extends: dcgct-h36m-9f
config:
  num_frames: 243
  num_hidden_layers: 4
