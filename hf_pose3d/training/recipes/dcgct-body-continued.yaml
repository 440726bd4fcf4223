# The bundled lifter's later stages, on the same data. Give the last stage's folder as --model, and a new --seed.
extends: dcgct-body
model: dcgct-body
augmentation:
  bone_scales:
    hip: [1.0, 1.55]
    knee: [0.98, 1.18]
    ankle: [0.94, 1.12]
    spine: [0.8, 1.1]
    neck: [0.72, 1.02]
    shoulder: [0.66, 1.04]
    elbow: [0.96, 1.22]
    wrist: [0.98, 1.15]
    nose: [0.85, 1.1]
    head_top: [0.88, 1.08]
  straightening: {wrist: 0.3, ankle: 0.1}
  joint_shifts:
    spine: [-0.01, 0.07]
    neck: [-0.06, 0.03]
    nose: [-0.03, 0.01]
    head_top: [-0.05, 0.02]
  joint_jitter: 0.008
  low_pose_repeats: 2
  unusual_pose_repeats: 3
  input_skeletons: {coco17: 0.35, h36m17: 0.15, mupots17: 0.25, body25: 0.05}
  joint_dropout: 0.55
  truncation: 0.12
  hidden_legs: 0.14
learning_rate: 2.5e-3
warmup_steps: 30
decay_fraction: 0.9
seed: 4
