import pytest
import torch

from hf_pose3d.training.optimization import build_optimizers, set_rates
from hf_pose3d.training.recipe import RECIPES, Recipe, load_recipe


def rate(recipe, step, epoch):
    optimizer = torch.optim.SGD([{"params": [torch.zeros(1)], "peak_lr": recipe.learning_rate}])
    set_rates([optimizer], recipe, step, epoch)
    return optimizer.param_groups[0]["lr"]


def test_the_papers_schedules():
    dcgct, edd = (load_recipe(name, {"max_steps": 10**6}) for name in ("dcgct-h36m", "edd-resnet50"))
    assert [rate(dcgct, 0, 2 * epoch) / 5e-4 for epoch in (0, 1, 4, 5)] == pytest.approx(
        [1, 0.95, 0.95**4, 0.95**4 / 2]
    )
    assert [rate(edd, 0, epoch) for epoch in (9, 10, 14, 15, 19)] == pytest.approx([2e-4, 2e-5, 2e-5, 2e-6, 2e-6])


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_bundled_recipe_loads(path):
    assert load_recipe(path.stem).model_type == path.stem.split("-")[0]


def test_extending_merges_sections():
    assert load_recipe("dcgct-h36m-81f").config == {"skeleton": "h36m17", "num_frames": 81, "num_hidden_layers": 4}


def test_the_pipelines_settings_are_read_under_their_former_names():
    recipe = load_recipe("edd-finetune", {"processor.closer_look": 150, "processor.threshold": 0.4})
    assert (recipe.pipeline, recipe.processor) == ({"crop_refinement": 150}, {"threshold": 0.4})


@pytest.mark.parametrize(
    ("name", "value"),
    [("processor.threshold", "abc"), ("pipeline.lifted_share", 5), ("pipeline.lifted", 0.5), ("rate_factors.a", "b")],
)
def test_a_wrong_value_in_a_section_is_refused_in_one_line(name, value):
    with pytest.raises(ValueError, match=name.partition(".")[0] + "|lifted_share") as refusal:
        load_recipe("edd-finetune", {name: value})
    assert "\n" not in str(refusal.value)


def test_muon_gives_a_convolution_the_update_of_its_flattened_kernels():
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(8, 32, 3).to(memory_format=torch.channels_last)
    matrix = torch.nn.Parameter(layer.weight.detach().flatten(1).clone())
    layer(torch.randn(2, 8, 9, 9)).square().sum().backward()
    matrix.grad = layer.weight.grad.flatten(1).clone()
    optimizers = build_optimizers(layer, Recipe("edd", 1, 0.1, 1, optimizer="muon", muon_convolutions=True))
    optimizers[1].param_groups[0]["lr"] = 0.1
    optimizers[1].step()
    optimizers[1].zero_grad()
    torch.optim.Muon([matrix], 0.1, weight_decay=0, adjust_lr_fn="match_rms_adamw").step()
    torch.testing.assert_close(layer.weight.flatten(1), matrix, atol=3e-3, rtol=0)
    assert layer.weight.grad is None
