"""`hf-pose3d push`"""

import argparse
from pathlib import Path

from ..checkpoints import resolve_checkpoint
from ..hub.push import push_folder


def run(args: argparse.Namespace) -> int:
    commit = push_folder(Path(resolve_checkpoint(args.source)), args.repo_id, private=not args.public)
    print(f"Pushed to {commit.repo_url}")
    return 0
