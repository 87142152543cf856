"""A loopback stand-in for the two calls of the BioModels REST API that list and download a model's files."""

import json
from urllib.parse import parse_qs, urlsplit

from support.hub import FileService


class BioModels(FileService):
    """`with BioModels({id: {file name: text}}) as service:`. A model's first file is its main one."""

    def __init__(self, models):
        self.models = models
        self.failures = []
        """Statuses to answer with before it works."""

    def answer(self, path):
        if self.failures:
            return self.failures.pop(0), {}, b""
        url = urlsplit(path)
        call, _, model = url.path.rpartition("/")
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        files = self.models.get(model, {})
        if call == "/model/files" and files and query.get("format") == "json":
            listed = [{"name": name, "fileSize": str(len(text))} for name, text in files.items()]
            body = json.dumps({"main": listed[:1], "additional": listed[1:]})
            return 200, {"Content-Type": "application/json"}, body.encode()
        if call == "/model/download" and query.get("filename") in files:
            return 200, {"Content-Type": "application/xml"}, files[query["filename"]].encode()
        return 404, {}, b""
