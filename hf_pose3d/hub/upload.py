"""Folders to the Hub, one commit each."""

from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, HfApi


def upload(
    folder: Path, repo_id: str, private: bool | None = None, token: str | bool | None = None, **commit_options: Any
) -> CommitInfo:
    """A new repository is private unless `private` is False. `commit_options` are `upload_folder`'s."""
    api, repo_type = HfApi(token=token), commit_options.get("repo_type")
    repo_id = api.create_repo(repo_id, private=private is not False, repo_type=repo_type, exist_ok=True).repo_id
    if (revision := commit_options.get("revision")) and not revision.startswith("refs/"):
        api.create_branch(repo_id, branch=revision, repo_type=repo_type, exist_ok=True)
    return api.upload_folder(repo_id=repo_id, folder_path=folder, **commit_options)
