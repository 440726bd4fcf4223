# Adapts the bundled lifter to your own 2D and 3D joints.
model_type: dcgct
model: dcgct-body
validation_fraction: 0.1
augmentation:
  # Enough to keep the lifter used to noisy and missing joints.
  pixel_noise: 0.02
  joint_dropout: 0.2
  truncation: 0.1
learning_rate: 5e-4
weight_decay: 0.01
max_grad_norm: 1
batch_size: 128
max_steps: 1000
warmup_steps: 20
decay_fraction: 0.8
log_every: 10
save_every: 250
evaluate_every: 250
