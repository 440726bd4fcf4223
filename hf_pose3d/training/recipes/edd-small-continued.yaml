# The bundled photo model's later stages. Give the last stage's folder as --model, and a new --seed.
# Data, in this order: prepare_coco.py --lifter dcgct-body, prepare_lspet.py and render_scenes.py.
extends: edd-small
model: edd-small
backbone: null
config:
  depth_loss_weight: 5
processor:
  size: {shortest_edge: 512, longest_edge: 640}
  rescore: true
  threshold: 0.45
data_weights: [0.62, 0.15, 0.23]
muon_convolutions: true
rate_factors:
  backbone: 1.2
batch_size: 32
max_steps: 2200
warmup_steps: 20
decay_fraction: 1
ema_decay: 0.98
save_every: 50
seed: 3
