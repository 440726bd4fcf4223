"""`hf-pose3d push`"""

import argparse
from pathlib import Path
from typing import Any

from ..checkpoints import resolve_checkpoint
from ..hub.push import push_folder


def add_command(commands: Any) -> None:
    summary = "Upload a checkpoint or a prepared dataset to the Hugging Face Hub."
    parser = commands.add_parser("push", help=summary, description=summary)
    parser.add_argument("source", metavar="NAME_OR_FOLDER", help="a bundled checkpoint, a run, or a prepared dataset")
    parser.add_argument("repo_id", metavar="REPOSITORY", help="such as your-name/your-model")
    parser.add_argument("--public", action="store_true", help="make a new repository public instead of private")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    commit = push_folder(Path(resolve_checkpoint(args.source)), args.repo_id, private=not args.public)
    print(f"Pushed to {commit.repo_url}")
    return 0
