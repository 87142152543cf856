"""Models from the BioModels REST API (https://www.biomodels.org/docs), downloaded once."""

import json
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import urlopen

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from drybench.errors import UserError
from drybench.files import replacing, write_text
from drybench.hashing import digest
from drybench.labs.scigym.sources.inputs import File, Input
from drybench.sbml.read import MAX_CHARS, SbmlError

_AT_ONCE = 4
_TIMEOUT_S = 60


def download(url: str, models: list[str], downloads: Path, retry_missing: bool = False) -> list[Input]:
    """A model that the service lacks is a rejection. A service that fails stops the run, and the next one resumes."""
    url = url.rstrip("/")

    def cached(model: str) -> Input:
        folder = downloads / "biomodels" / digest(url) / model
        sbml, sedml, missing = folder / "model.xml", folder / "model.sedml", folder / "missing"
        if not sbml.exists() and (retry_missing or not missing.exists()):
            try:
                found = _download_model(url, model, sbml, sedml)
            except (OSError, HTTPException, ValueError, LookupError, TypeError, AttributeError) as error:
                raise UserError(f"cannot download {model} from {url}: {error}") from None
            if not found:
                write_text(missing, "")
        if not sbml.exists():
            return Input(model, SbmlError("BioModels has no public model with this id"))
        return Input(model, File(sbml), File(sedml) if sedml.exists() else None)

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(cached, models))


def _download_model(url: str, model: str, sbml: Path, sedml: Path) -> bool:
    files = json.loads(_get(f"{url}/model/files/{model}?format=json") or "{}")
    if not files.get("main"):
        return False
    courses = sorted(file["name"] for file in files.get("additional") or () if file["name"].lower().endswith(".sedml"))
    # The model comes last: once it is there, the folder is complete.
    for name, target in [*((name, sedml) for name in courses[:1]), (files["main"][0]["name"], sbml)]:
        data = _get(f"{url}/model/download/{model}?filename={quote(name)}")
        if data is None or data.lstrip()[:14].lower().startswith((b"<!doctype html", b"<html")):
            raise ValueError(f"the service lists {name} but does not send it")
        with replacing(target) as temporary:
            temporary.write_bytes(data)
    return True


@retry(
    retry=retry_if_exception_type((OSError, HTTPException)),
    stop=stop_after_attempt(4),
    wait=wait_exponential(0.25, exp_base=3),
    reraise=True,
)
def _get(url: str) -> bytes | None:
    try:
        with urlopen(url, timeout=_TIMEOUT_S) as response:
            data = response.read(MAX_CHARS + 1)
            if response.length and len(data) <= MAX_CHARS:
                raise OSError("the transfer broke off")
            return data
    except HTTPError as error:
        if error.code == 404:
            return None
        raise
