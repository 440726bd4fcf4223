# The bundled lifter. Data: the CMU motion capture, through datasets_scripts/prepare_bvh.py.
model_type: dcgct
config:
  skeleton: body_feet
  hidden_size: 80
  num_attention_heads: 4
  camera_rays: true
  use_joint_mask: true
  # Every sample is a fresh body and camera, so there is nothing to overfit.
  dropout: 0
  graph_dropout: 0
  drop_path: [0, 0]
augmentation:
  # Most detectors learnt their joints from COCO. These ranges give the 2D proportions of its upright people.
  bone_scales:
    hip: [0.95, 1.45]
    knee: [0.87, 1.09]
    ankle: [0.87, 1.07]
    big_toe: [0.8, 1.2]
    heel: [0.65, 1.3]
    spine: [0.96, 1.2]
    neck: [0.94, 1.15]
    shoulder: [0.76, 1.08]
    elbow: [0.88, 1.08]
    wrist: [0.92, 1.14]
    nose: [0.88, 1.15]
    head_top: [0.88, 1.08]
  input_bone_scales:
    # Motion capture puts the hips higher, which makes the trunk short and the thighs long.
    h36m17: &capture
      hip: [1.1, 1.7]
      knee: [1.0, 1.2]
      ankle: [0.92, 1.14]
      spine: [0.8, 1.12]
      neck: [0.74, 1.06]
      shoulder: [0.7, 1.04]
      elbow: [0.92, 1.16]
      wrist: [0.94, 1.17]
      nose: [0.85, 1.1]
    mupots17: &markerless
      <<: *capture
      knee: [1.0, 1.27]
      ankle: [0.85, 1.09]
      neck: [0.68, 1.0]
      shoulder: [0.62, 1.02]
      elbow: [1.0, 1.24]
    mpi15: *markerless
  bone_turns: {spine: 5, neck: 5, shoulder: 4, elbow: 7, knee: 4, ankle: 2, big_toe: 6, heel: 6}
  other_arms: 0.25
  seated: 0.15
  straightening: {wrist: 0.3, ankle: 0.1}
  joint_shifts:
    spine: [-0.01, 0.07]
    neck: [-0.06, 0.03]
    nose: [-0.03, 0.01]
    head_top: [-0.05, 0.02]
  joint_jitter: 0.008
  loose_joints: {spine: 0.04, neck: 0.022, head_top: 0.025, nose: 0.015, hip: 0.015}
  low_pose_repeats: 2
  unusual_pose_repeats: 3
  lean: 35
  lean_chance: 0.15
  distance: [1.7, 12]
  focal_error: 0.25
  pixel_noise: 0.05
  input_skeletons: {coco17: 0.24, h36m17: 0.08, mupots17: 0.22, mpi15: 0.04, body: 0.04, body25: 0.06, halpe26: 0.07, body25b: 0.07, mediapipe33: 0.1}
  joint_dropout: 0.45
  truncation: 0.1
  hidden_legs: 0.12
  limbs_only: 0.15
optimizer: muon
learning_rate: 3e-3
weight_decay: 0.02
max_grad_norm: 1
batch_size: 192
max_steps: 6000
warmup_steps: 100
decay_fraction: 0.6
mixed_precision: bf16
