# The bundled lifter's later stages, on the same data. Give the last stage's folder as --model, and a new --seed.
extends: dcgct-body
model: dcgct-body
learning_rate: 2e-3
warmup_steps: 30
decay_fraction: 0.9
seed: 7
