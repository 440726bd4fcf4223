import os
import tempfile

# Set before the libraries read them: no test may reach the network or the user's cache.
_CACHE = tempfile.TemporaryDirectory()
os.environ.update(HF_HOME=_CACHE.name, HF_HUB_OFFLINE="1", HF_HUB_DISABLE_PROGRESS_BARS="1")

import numpy as np  # noqa: E402
import pytest  # noqa: E402
import skimage.data  # noqa: E402
import transformers  # noqa: E402
from PIL import Image  # noqa: E402

import hf_pose3d  # noqa: E402, F401


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def estimate():
    return transformers.pipeline("pose-estimation-3d", device="cpu")


@pytest.fixture(scope="session")
def lift():
    return transformers.pipeline("pose-lifting", device="cpu")


@pytest.fixture
def photo():
    """A colour photo of one person, wider than it is tall."""
    return Image.fromarray(skimage.data.astronaut()[:384])
