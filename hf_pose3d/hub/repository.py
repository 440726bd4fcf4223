"""A repository on the Hub. Every push goes through here, so this is the one place that decides who may see it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from huggingface_hub import CommitInfo, CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError

from ..core.errors import note


@dataclass
class Pushed:
    """The outcome of a push. As text, it is what to tell the user."""

    commit: CommitInfo
    is_private: bool
    notes: list[str]

    def __str__(self) -> str:
        visibility = "private" if self.is_private else "public"
        return "\n".join([f"Pushed to {self.commit.repo_url} ({visibility}).", *self.notes])

    def warn_and_return_commit(self) -> CommitInfo:
        """For `push_to_hub`, which returns what transformers' does."""
        for sentence in self.notes:
            note(sentence)
        return self.commit


class Repository:
    """Created, as a private one, if it does not exist. A public one is refused unless `private` is False."""

    def __init__(
        self,
        repo_id: str,
        private: bool | None = None,
        token: str | bool | None = None,
        revision: str | None = None,
        create_pr: bool = False,
        commit_message: str | None = None,
        commit_description: str | None = None,
        repo_type: str = "model",
    ) -> None:
        if not isinstance(token, str) and get_token() is None:
            raise PermissionError("You are not logged in to the Hub. Run `hf auth login`, or set HF_TOKEN.")
        self.api = HfApi(token=token)
        self.id = self.api.create_repo(
            repo_id, private=private is not False, repo_type=repo_type, exist_ok=True
        ).repo_id
        self.is_private = self.api.repo_info(self.id, repo_type=repo_type).private is not False
        if not self.is_private and private is not False:
            raise PermissionError(
                f"{self.id} is public, so anyone could download this. To publish it, add --public "
                "(--hub-public in training, private=False in Python). Otherwise choose another name."
            )
        self.notes = []
        if self.is_private and private is False:
            self.notes.append("The repository was private before, and stays so until you change that in its settings.")
        if revision and not revision.startswith("refs/"):
            self.api.create_branch(self.id, branch=revision, repo_type=repo_type, exist_ok=True)
        self._place: dict[str, Any] = {"repo_id": self.id, "repo_type": repo_type, "revision": revision}
        self._commit_options: dict[str, Any] = {
            "commit_message": commit_message or "Upload with hf_pose3d",
            "commit_description": commit_description,
            "create_pr": create_pr,
        }
        self.files = self.api.list_repo_files(**self._place)

    def require_write_access(self) -> None:
        try:
            self.api.auth_check(self.id, repo_type=self._place["repo_type"], write=True)
        except HfHubHTTPError as error:
            # A mirror of the Hub need not answer this question; there, the push itself will tell.
            if error.response.status_code in (401, 403):
                raise PermissionError(
                    "Your token may not write to it. Use a name of yours, or a write token."
                ) from error

    def read(self, name: str) -> str:
        """The text of a file, or nothing if the repository lacks it."""
        if name not in self.files:
            return ""
        return Path(self.api.hf_hub_download(filename=name, **self._place)).read_text("utf-8-sig", errors="replace")

    def commit(self, files: Mapping[str, Path | bytes], replacing: Sequence[str] = ()) -> Pushed:
        """Upload `files`, and delete any other file that matches a pattern in `replacing`."""
        stale = [
            name for name in self.files if name not in files and any(map(PurePosixPath(name).full_match, replacing))
        ]
        if stale:
            self.notes.append(f"Deleted {', '.join(stale)}. The repository's history still holds earlier versions.")
        operations: list[CommitOperation] = [CommitOperationDelete(name) for name in stale]
        operations += [CommitOperationAdd(name, content) for name, content in files.items()]
        commit = self.api.create_commit(operations=operations, **self._place, **self._commit_options)
        return Pushed(commit, self.is_private, self.notes)


@contextmanager
def reporting_hub_errors(repo_id: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client raises its HTTP library's errors as they come
        raise OSError(f"Could not push to {repo_id}: {' '.join(str(error).split())}") from error
