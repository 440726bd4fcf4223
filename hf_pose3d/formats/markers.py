"""What marker files call the joints: the names of Pose2Sim's and Sports2D's OpenSim set-ups."""

from ..core import Skeleton
from ..motion.segments import is_human
from .per_person import plain_name

_SPECIAL = {"pelvis": "Hip", "head_top": "Head", "head": "HeadCenter"}
_SIDE_LETTERS = {"left": "L", "right": "R"}


def marker_names(skeleton: Skeleton) -> list[str]:
    """`left_big_toe` becomes `LBigToe`. A skeleton that is not a person's keeps its own names."""
    own = [plain_name(name) for name in skeleton.joint_names]
    words = [_SPECIAL.get(name, name).split("_") for name in own]
    names = ["".join(_SIDE_LETTERS.get(word, word[:1].upper() + word[1:]) for word in each) for each in words]
    return names if is_human(skeleton) and len(set(names)) == len(names) else own
