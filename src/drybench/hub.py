"""Files of Hugging Face data sets, pinned by revision and checked by SHA-256."""

import hashlib
import os
import tempfile
from pathlib import Path

from drybench.errors import UserError


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def download(repository: str, file: str, revision: str, sha256: str, downloads: Path) -> Path:
    """The path of a checked copy under `downloads`. Once it is there, no request is made."""
    target = downloads / "hub" / sha256.lower() / Path(file).name
    if target.is_file() and file_sha256(target) == sha256.lower():
        return target
    downloads.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=downloads, prefix=".") as scratch:
        fetched = _fetch(repository, file, revision, scratch)
        if (found := file_sha256(fetched)) != sha256.lower():
            raise UserError(f"{file} of {repository} at {revision} has the SHA-256 {found}, not the expected {sha256}")
        target.parent.mkdir(parents=True, exist_ok=True)
        fetched.replace(target)
    return target


def _fetch(repository: str, file: str, revision: str, cache: str) -> Path:
    from huggingface_hub import constants, hf_hub_download

    # The library reads its environment variables once, at import, which may have happened already.
    constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_XET = True
    endpoint = os.environ.get("HF_ENDPOINT", constants.ENDPOINT).rstrip("/")
    try:
        link = hf_hub_download(
            repository, file, repo_type="dataset", revision=revision, cache_dir=cache, endpoint=endpoint
        )
    except Exception as error:  # the library's errors and its HTTP client's share no narrower base
        cause = str(error.__cause__ or error).strip()
        raise UserError(f"cannot download {file} of {repository} at {revision} from {endpoint}: {cause}") from None
    return Path(link).resolve()
