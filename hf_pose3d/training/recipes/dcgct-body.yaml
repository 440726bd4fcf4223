# The bundled lifter. Data: the CMU motion capture, through datasets_scripts/prepare_bvh.py.
model_type: dcgct
config:
  skeleton: body
  hidden_size: 80
  num_attention_heads: 4
  camera_rays: true
  use_joint_mask: true
  # Every sample is a fresh body and camera, so there is nothing to overfit.
  dropout: 0
  graph_dropout: 0
  drop_path: [0, 0]
augmentation:
  # Wide enough for the places where COCO, Human3.6M and MPI-INF-3DHP put the same joint.
  bone_scales:
    hip: [1.0, 1.55]
    knee: [0.98, 1.18]
    ankle: [0.94, 1.12]
    spine: [0.8, 1.1]
    neck: [0.76, 1.04]
    shoulder: [0.76, 1.08]
    elbow: [0.92, 1.16]
    wrist: [0.95, 1.15]
    nose: [0.85, 1.1]
    head_top: [0.88, 1.08]
  joint_shifts:
    spine: [-0.01, 0.07]
    neck: [-0.06, 0.04]
    nose: [-0.03, 0.01]
    head_top: [-0.05, 0.02]
  joint_jitter: 0.011
  loose_joints: {spine: 0.04, neck: 0.022, head_top: 0.025, nose: 0.015, hip: 0.015}
  low_pose_repeats: 3
  lean: 35
  distance: [1.7, 12]
  focal_error: 0.25
  pixel_noise: 0.04
  input_skeletons: {coco17: 0.4, h36m17: 0.15, mupots17: 0.15, body25: 0.05}
  joint_dropout: 0.35
  truncation: 0.2
optimizer: muon
learning_rate: 3e-3
weight_decay: 0.02
max_grad_norm: 1
batch_size: 192
max_steps: 6000
warmup_steps: 100
decay_fraction: 0.5833
mixed_precision: bf16
