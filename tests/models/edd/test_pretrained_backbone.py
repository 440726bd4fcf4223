import json

import pytest
import torch
from helpers import TINY_EDD, run_script
from safetensors.torch import save_file
from torch import nn
from transformers import ResNetConfig, ResNetForImageClassification

from hf_pose3d import EDDForPose3D


class Block(nn.Module):
    """A basic block under timm's names."""

    def __init__(self, in_size, size):
        super().__init__()
        stride = size // in_size
        self.conv1, self.bn1 = nn.Conv2d(in_size, size, 3, stride, 1, bias=False), nn.BatchNorm2d(size)
        self.conv2, self.bn2 = nn.Conv2d(size, size, 3, 1, 1, bias=False), nn.BatchNorm2d(size)
        shortcut = [nn.Conv2d(in_size, size, 1, stride, bias=False), nn.BatchNorm2d(size)]
        self.downsample = nn.Sequential(*shortcut * (stride - 1))

    def forward(self, x):
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()


def last_features(folder, pixels):
    return (
        EDDForPose3D.from_pretrained_backbone(folder, **TINY_EDD).eval().model.encoder.backbone(pixels).feature_maps[-1]
    )


def test_the_resnets_of_timm_and_detr_load_without_timm(tmp_path):
    resnet = nn.Sequential()
    resnet.conv1, resnet.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
    resnet.act, resnet.pool = nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    for index, size in enumerate([64, 128, 256, 512], 1):
        resnet.add_module(f"layer{index}", nn.Sequential(Block(max(size // 2, 64), size), Block(size, size)))
    resnet(pixels := torch.randn(2, 3, 64, 64))
    save_file(resnet.state_dict() | {"fc.weight": torch.ones(1)}, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps({"architecture": "resnet18"}))
    torch.testing.assert_close(last_features(tmp_path, pixels), resnet.eval()(pixels))

    inside_detr = {f"model.backbone.conv_encoder.model.{key}": value for key, value in resnet.state_dict().items()}
    save_file(inside_detr | {"model.decoder.weight": torch.ones(1)}, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "detr", "backbone": "resnet18"}))
    run_script("conversion/convert_resnet.py", tmp_path, "--output-dir", tmp_path / "converted")
    torch.testing.assert_close(last_features(tmp_path / "converted", pixels), resnet(pixels))

    (tmp_path / "config.json").write_text(json.dumps({"model_type": "detr", "backbone": "resnet34"}))
    with pytest.raises(SystemExit, match="does not fit a resnet34"):
        run_script("conversion/convert_resnet.py", tmp_path, "--output-dir", tmp_path / "wrong")


def test_a_transformers_classifier_loads_whole_or_not_at_all(tmp_path):
    classifier = ResNetForImageClassification(ResNetConfig(hidden_sizes=[8, 8, 16, 16], depths=[1, 1, 1, 1])).eval()
    classifier.save_pretrained(tmp_path)
    pixels = torch.randn(1, 3, 64, 64)
    torch.testing.assert_close(last_features(tmp_path, pixels), classifier.resnet(pixels).last_hidden_state)

    save_file({"something": torch.ones(1)}, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(ValueError, match="lacks"):
        last_features(tmp_path, pixels)
