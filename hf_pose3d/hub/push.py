"""Pushing what is on disk."""

from pathlib import Path

from huggingface_hub import CommitInfo, get_token
from transformers import AutoModelForPoseEstimation, AutoProcessor

from .upload import upload


def push_folder(folder: Path, repo_id: str, private: bool = True) -> CommitInfo:
    """Push a checkpoint with its card, or a prepared dataset. Nothing else in the folder leaves the machine."""
    is_checkpoint = (folder / "config.json").is_file()
    if not is_checkpoint and not any(folder.glob("*.parquet")):
        raise FileNotFoundError(f"{folder} is not a bundled name, a checkpoint (config.json) or a dataset (.parquet).")
    if get_token() is None:
        raise PermissionError("You are not logged in to the Hub. Run `hf auth login`, or set HF_TOKEN.")
    try:
        if not is_checkpoint:
            return upload(folder, repo_id, private, repo_type="dataset", allow_patterns=["*.parquet", "README.md"])
        model = AutoModelForPoseEstimation.from_pretrained(folder, trust_remote_code=False)
        has_processor = (folder / "preprocessor_config.json").is_file()
        processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False) if has_processor else None
        card = (folder / "README.md").read_text(encoding="utf-8") if (folder / "README.md").is_file() else None
        return model.push_to_hub(repo_id, processor=processor, card=card, private=private)
    except Exception as error:  # the client raises its HTTP library's errors as they come
        raise OSError(f"Could not push {folder} to {repo_id}: {' '.join(str(error).split())}") from error
