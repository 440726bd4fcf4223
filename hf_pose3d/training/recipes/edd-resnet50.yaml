# The paper's model. Data: prepare_coco.py --skeleton mpi15, and prepare_muco.py, from datasets_scripts/.
model_type: edd
backbone: microsoft/resnet-50
config:
  skeleton: mpi15
processor:
  max_people: 10
augmentation:
  short_side: [400, 1400]
  long_side: 1400
  rotation: 0
  colour: 0.5
  grey: 0
learning_rate: 2e-4
weight_decay: 1e-4
# What is frozen or slowed, and the clipping, are PETR's: the paper does not say.
rate_factors:
  normalization: 0
  backbone.embedder: 0
  backbone.encoder.stages.0: 0
  backbone: 0.1
  offsets: 0.1
max_grad_norm: 0.1
batch_size: 16
epochs: 20
epoch_factors: [1, 1, 1, 1, 1, 1, 1, 1, 1, 0.1, 1, 1, 1, 1, 0.1, 1, 1, 1, 1, 1]
num_workers: 2
save_every: 1000
evaluate_every: 10000
