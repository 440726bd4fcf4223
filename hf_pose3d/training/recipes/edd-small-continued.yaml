# The bundled photo model's later stages. Give the last stage's folder as --model, and a new --seed.
# Data, in this order: prepare_coco.py --lifter dcgct-body, prepare_lspet.py and render_scenes.py.
extends: edd-small
model: edd-small
backbone: null
config:
  decoder_layers: 3
  depth_loss_weight: 5
  training_tokens_per_query: 54
processor:
  size: {shortest_edge: 512, longest_edge: 640}
  rescore: true
  threshold: 0.4
pipeline:
  crop_refinement: 150
  lifted_share: 0.5
# Small crops of crowds hold the most people for their cost.
augmentation:
  crop_sizes: [192, 192, 192, 256, 256, 384]
  person_size: [0.28, 1.4]
  zoom: [0.35, 3.0]
  crowd_visits: 6
  rotation: 22
data_weights: [0.67, 0.12, 0.21]
muon_convolutions: true
rate_factors:
  backbone.encoder.stages.0: 0.7
  backbone: 1.4
batch_size: 64
max_steps: 2230
warmup_steps: 20
decay_fraction: 1
ema_decay: 0.98
save_every: 50
seed: 5
