"""A loopback stand-in for the Hugging Face Hub's file downloads."""

import hashlib
import re
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class FileService:
    """Serves `answer(path) -> (status, headers, body)`, and logs each `(method, path)` in `requests`."""

    def __enter__(self):
        service = self
        self.requests = []

        class Handler(BaseHTTPRequestHandler):
            def do_HEAD(self):
                service.requests.append((self.command, self.path))
                status, headers, body = service.answer(self.path)
                self.send_response(status)
                for name, value in ({"Content-Length": str(len(body))} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                return body

            def do_GET(self):
                self.wfile.write(self.do_HEAD())

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()


class Hub(FileService):
    """`with Hub({(repository, file): path}) as hub:` serves those data set files at every revision."""

    def __init__(self, files):
        self.files = {key: Path(path) for key, path in files.items()}

    def __enter__(self):
        super().__enter__()
        self._home = tempfile.TemporaryDirectory()
        self.environment = {"HF_ENDPOINT": self.url, "HF_HOME": self._home.name, "NO_PROXY": "127.0.0.1"}
        return self

    def __exit__(self, *exception):
        super().__exit__(*exception)
        self._home.cleanup()

    def sha256(self, repository, file):
        return hashlib.sha256(self.files[repository, file].read_bytes()).hexdigest()

    def answer(self, path):
        match = re.fullmatch(r"/datasets/(?P<repository>[^/]+/[^/]+)/resolve/(?P<revision>[^/]+)/(?P<file>.+)", path)
        key = match and (match["repository"], match["file"])
        if key not in self.files:
            return 404, {"X-Error-Code": "EntryNotFound"}, b""
        commit = match["revision"] if re.fullmatch("[0-9a-f]{40}", match["revision"]) else "0" * 40
        return 200, {"X-Repo-Commit": commit, "ETag": f'"{self.sha256(*key)}"'}, self.files[key].read_bytes()
