import os
import tempfile
import threading

from loopback_hub import LoopbackHub

# Set before the libraries read them: the Hub is a server of our own, and the user's cache and token are left alone.
_CACHE, _HUB = tempfile.TemporaryDirectory(), LoopbackHub()
threading.Thread(target=_HUB.serve_forever, daemon=True).start()
os.environ.update(
    HF_HOME=_CACHE.name,
    HF_ENDPOINT=_HUB.url,
    HF_TOKEN="hf_test",
    HF_HUB_OFFLINE="0",
    HF_HUB_ETAG_TIMEOUT="10",
    HF_HUB_DISABLE_XET="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    NO_PROXY="127.0.0.1",
)

import datasets
import numpy as np
import pytest
import skimage.data
import transformers
from accelerate.state import AcceleratorState
from PIL import Image

import hf_pose3d  # noqa: F401

datasets.config.USE_PARQUET_EXPORT = False  # it would ask a host other than the endpoint


@pytest.fixture(autouse=True)
def fresh_accelerate_state():
    """Accelerate allows one configuration per process."""
    yield
    AcceleratorState._reset_state(reset_partial_state=True)


@pytest.fixture
def hub():
    """The loopback Hub's repositories, empty at first."""
    _HUB.repositories.clear()
    return _HUB.repositories


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def estimate():
    return transformers.pipeline("pose-estimation-3d", "edd-small", device="cpu")


@pytest.fixture(scope="session")
def lift():
    return transformers.pipeline("pose-lifting", "dcgct-body", device="cpu")


@pytest.fixture
def photo():
    """A colour photo of one person, wider than it is tall."""
    return Image.fromarray(skimage.data.astronaut()[:384])
