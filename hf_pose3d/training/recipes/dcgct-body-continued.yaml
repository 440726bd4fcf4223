# The bundled lifter's later stages. Give the last stage's folder as --model, and a new --seed.
# Data: the same capture, and then the output of prepare_photo_poses.py, with --data-weights 3 1.
extends: dcgct-body
model: dcgct-body
learning_rate: 2e-3
warmup_steps: 30
decay_fraction: 0.9
seed: 7
