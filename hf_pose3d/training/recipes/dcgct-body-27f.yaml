# The bundled video lifter: dcgct-body with the video embedding, on the same data with --data-weights 15 1.
extends: dcgct-body-continued
config:
  num_frames: 27
  frame_rate: 30
  sequence_embedding_size: 192
augmentation:
  pixel_noise: 0.15
  joint_dropout: 0.2
  truncation: 0.08
  hidden_legs: 0.05
  limbs_only: 0.08
  speed: 0.25
  gaps: 0.8
  short_windows: 0.35
max_steps: 6000
num_workers: 1
seed: 5
