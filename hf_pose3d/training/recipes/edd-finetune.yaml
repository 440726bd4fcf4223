# Adapts the bundled photo model to a few hundred labelled images.
model_type: edd
model: edd-small
depth_labeller: dcgct-body
validation_fraction: 0.1
augmentation:
  crop_sizes: [256, 256, 384]
learning_rate: 1e-4
rate_factors:
  backbone.embedder: 0
  backbone.encoder.stages.0: 0
  backbone: 0.5
freeze_batch_norm: true
weight_decay: 0.01
max_grad_norm: 10
batch_size: 8
max_steps: 1000
warmup_steps: 20
decay_fraction: 0.8
log_every: 10
save_every: 100
evaluate_every: 250
