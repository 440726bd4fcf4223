# The larger photo model: edd-small's decoders on DINOv2. For each later stage, give the last one's folder as --model,
# and a new --seed. Data, in this order: COCO with people, LSPET, renders and photos of nobody (see its card).
model_type: edd
model: edd-small
backbone: facebook/dinov2-small
config:
  skeleton: body_feet
  joint_decoder_layers: 2
  training_tokens_per_query: 64
  training_image_sides: [352, 864]
  bone_depth_loss: true
  depth_loss_weight: 4
augmentation:
  crop_sizes: [224, 224, 224, 224, 224, 224, 224, 352]
  person_size: [0.27, 1.2]
  zoom: [0.45, 2.6]
  mosaic: 0.25
  crowd_visits: 3
  rotation: 17
  full_turn: 0.13
  degrade: 0.3
data_weights: [0.58, 0.2, 0.19, 0.03]
optimizer: muon
muon_convolutions: true
learning_rate: 1e-3
# The backbone's rate falls by 15 % a layer, down to the frozen ones.
rate_factors:
  backbone.embeddings: 0
  layer.0.: 0
  layer.1.: 0
  layer.2.: 0
  layer.3.: 0
  layer.4.: 0
  layer.5.: 0
  layer.6.: 0.11
  layer.7.: 0.13
  layer.8.: 0.15
  layer.9.: 0.18
  layer.10.: 0.21
  backbone: 0.25
  snap: 4
weight_decay: 0.05
max_grad_norm: 10
batch_size: 24
gradient_accumulation_steps: 3
max_steps: 1000
warmup_steps: 40
decay_fraction: 1
ema_decay: 0.985
mixed_precision: bf16
save_every: 100
evaluate_every: 1000
