"""`hf-pose3d push`"""

import argparse
from pathlib import Path

from hf_pose3d.checkpoints import resolve_checkpoint
from hf_pose3d.hub.push import push_folder


def run(args: argparse.Namespace) -> int:
    print(push_folder(Path(resolve_checkpoint(args.source)), args.repo_id, private=not args.public))
    return 0
