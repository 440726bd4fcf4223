import numpy as np
import pytest
import torch
from helpers import BODY, FIXTURES, random_people, run_script
from torch import nn

from hf_pose3d import DCGCTModel, get_skeleton
from hf_pose3d.models.dcgct.refinement import DCGCTRefinement


def test_a_converted_module_follows_the_published_description(tmp_path):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(102, 1024), nn.ReLU(), nn.Dropout(), nn.Linear(1024, 34), nn.Sigmoid()).eval()
    torch.save(nn.ModuleDict({"post_refine": network}).state_dict(), tmp_path / "refine.pth")
    official = FIXTURES / "dcgct_official_layout.pth"
    run_script(
        "conversion/convert_dcgct.py",
        official,
        "--refinement",
        tmp_path / "refine.pth",
        "--output-dir",
        tmp_path / "out",
    )

    keypoints, lifted = (torch.tensor(np.load(FIXTURES / "dcgct_expected.npz")[key]) for key in ("keypoints", "poses"))
    rays, root_depths = keypoints / 2.3, torch.linspace(3, 6, 16)
    depths = torch.cat([root_depths[:, None], lifted[:, 1:, 2] + root_depths[:, None]], 1)[..., None]
    projected = torch.cat([rays * depths, depths], -1)
    projected = projected - projected[:, :1]
    share = network(torch.cat([lifted, projected], -1).view(16, 102)).view(16, 17, 2)

    refined = DCGCTModel.from_pretrained(tmp_path / "out")(keypoints, rays=rays, root_depths=root_depths).poses
    torch.testing.assert_close(refined[..., :2], projected[..., :2].lerp(lifted[..., :2], share), atol=2e-5, rtol=0)
    torch.testing.assert_close(refined[..., 2], lifted[..., 2], atol=1e-5, rtol=0)
    with pytest.raises(SystemExit, match="not a refinement checkpoint"):
        run_script(
            "conversion/convert_dcgct.py", official, "--refinement", official, "--output-dir", tmp_path / "wrong"
        )


def test_a_right_pose_is_left_alone_with_the_estimated_depth_but_not_with_a_wrong_one(rng):
    skeleton = get_skeleton("h36m17")
    points = torch.tensor(BODY.convert(random_people(8, rng), skeleton), dtype=torch.float32)
    refine, poses, rays = DCGCTRefinement(skeleton), points - points[:, :1], points[..., :2] / points[..., 2:]
    torch.testing.assert_close(refine(poses, rays, None), poses, atol=1e-4, rtol=0)
    assert (refine(poses, rays, 1.5 * points[:, 0, 2]) - poses).abs().max() > 0.1
    assert refine.asymmetry(poses) < 1e-6 < refine.asymmetry(poses + torch.rand_like(poses))
