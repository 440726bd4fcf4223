# The bundled photo model. Data: COCO keypoints through datasets_scripts/prepare_coco.py --lifter dcgct-body.
model_type: edd
backbone: timm/resnet18.a1_in1k
config:
  skeleton: body
  hidden_size: 128
  intermediate_size: 256
  num_attention_heads: 4
  num_queries: 40
  encoder_layers: 0
  decoder_layers: 2
  joint_decoder_layers: 1
  heatmap_layers: 0
  dropout: 0
  first_references: peaks
  feature_pyramid: true
  relative_coordinates: true
  heatmap_snap: true
  quality_scores: true
  iterative_depth: true
  class_loss_weight: 4
  l1_loss_weight: 4
  oks_loss_weight: 0.5
  joint_l1_loss_weight: 4
  joint_oks_loss_weight: 0.5
  depth_loss_weight: 3
  heatmap_loss_weight: 10
processor:
  size: {shortest_edge: 448, longest_edge: 512}
  large_size: [960, 544]
  depth_axis: line_of_sight
  threshold: 0.5
augmentation:
  crop_sizes: [256, 256, 256, 256, 384]
optimizer: muon
learning_rate: 1.5e-3
rate_factors:
  backbone.embedder: 0
  backbone.encoder.stages.0: 0
  backbone: 0.6
  snap: 4
weight_decay: 0.05
max_grad_norm: 10
batch_size: 16
max_steps: 4000
warmup_steps: 100
decay_fraction: 0.6
mixed_precision: bf16
save_every: 250
evaluate_every: 1000
