"""Just enough of the Hub's HTTP interface, in memory, for the real client to push to and load from."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


@dataclass
class Repository:
    private: bool
    files: dict = field(default_factory=dict)
    commits: int = 0
    is_writable: bool = True

    @property
    def sha(self):
        return hashlib.sha1(f"{id(self)} {self.commits}".encode()).hexdigest()


class LoopbackHub(ThreadingHTTPServer):
    """`repositories` is keyed by the URL path: "user/name" or "datasets/user/name"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.repositories, self.blobs = f"http://127.0.0.1:{self.server_port}", {}, {}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, hub = unquote(urlsplit(self.path).path), self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if path == "/api/repos/create":
            self.create(json.loads(body))
        elif path == "/api/validate-yaml":
            self.reply({})
        elif path.startswith("/blobs/"):
            hub.blobs[path.rpartition("/")[2]] = body
            self.reply({})
        elif path.endswith("/info/lfs/objects/batch"):
            objects = json.loads(body)["objects"]
            self.reply(
                {"objects": [o | {"actions": {"upload": {"href": f"{hub.url}/blobs/{o['oid']}"}}} for o in objects]}
            )
        else:
            kind, name, action, rest = re.fullmatch(
                r"/(?:api/)?(?:models/)?(datasets/)?([^/]+/?[^/]*)/?([^/]*)/?(.*)", path
            ).groups("")
            if repository := hub.repositories.get(kind + name):
                self.serve(kind + name, repository, action, rest.partition("/")[2], body)
            else:
                self.reply({}, 404, {"X-Error-Code": "RepoNotFound"})

    do_HEAD = do_POST = do_PUT = do_GET

    def create(self, request):
        owner = request.get("organization") or "tester"
        if owner == "forbidden":
            return self.reply({"error": "You cannot write here"}, 403)
        key = ("datasets/" if request.get("type") == "dataset" else "") + f"{owner}/{request['name']}"
        self.server.repositories.setdefault(
            key, Repository(request.get("visibility") == "private" or request.get("private", False))
        )
        self.reply({"url": f"{self.server.url}/{key}"})

    def serve(self, key, repository, action, file, body):
        if action in ("auth-check", "preupload", "commit") and not repository.is_writable:
            self.reply({"error": "You cannot write here"}, 403)
        elif action in ("auth-check", "branch"):
            self.reply({})
        elif action == "preupload":
            modes = {True: "lfs", False: "regular"}
            files = [
                {
                    "path": f["path"],
                    "uploadMode": modes[f["path"].endswith((".parquet", ".safetensors"))],
                    "shouldIgnore": False,
                }
                for f in json.loads(body)["files"]
            ]
            self.reply({"files": files})
        elif action == "commit":
            for entry in map(json.loads, body.splitlines()):
                if (value := entry["value"]) and entry["key"] in ("file", "lfsFile"):
                    content = self.server.blobs[value["oid"]] if "oid" in value else base64.b64decode(value["content"])
                    repository.files[value["path"]] = content
                elif entry["key"] == "deletedFile":
                    del repository.files[value["path"]]
            repository.commits += 1
            self.reply({"commitUrl": f"{self.server.url}/{key}/commit/{repository.sha}", "commitOid": repository.sha})
        elif action in ("", "revision"):
            siblings = [{"rfilename": name} for name in repository.files]
            facts = {"sha": repository.sha, "private": repository.private, "siblings": siblings}
            self.reply({"id": key.removeprefix("datasets/"), **facts})
        elif action in ("tree", "paths-info") and not file:
            entries = repository.files.items()
            self.reply(
                [{"type": "file", "path": n, "size": len(c), "oid": hashlib.sha1(c).hexdigest()} for n, c in entries]
            )
        elif action == "resolve" and file in repository.files:
            content = repository.files[file]
            self.reply(content, 200, {"ETag": hashlib.sha1(content).hexdigest(), "X-Repo-Commit": repository.sha})
        else:
            self.reply({}, 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": repository.sha})

    def reply(self, content, status=200, headers=None):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *_):
        pass
