# The paper's single-frame model. Data: datasets_scripts/prepare_h36m.py.
model_type: dcgct
config:
  skeleton: h36m17
optimizer: amsgrad
learning_rate: 5e-4
batch_size: 512
# The authors' 30 epochs hold each pose twice, plain and mirrored, so one of theirs is two of these.
epochs: 60
epoch_factors: [1, 0.95, 1, 0.95, 1, 0.95, 1, 0.95, 1, 0.5]
save_every: 2000
evaluate_every: 6000
