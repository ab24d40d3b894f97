"""Telling a local model by its weights, whatever it is called and wherever it lies."""

import contextlib
import hashlib
import re
import time
from pathlib import Path

import orjson

from kairos_datasets.atomic import replacing
from kairos_datasets.hashing import text_hash
from kairos_datasets.home import kairos_home

# What a model is loaded from. A trainer also leaves logs, optimizer states and results in its folder.
_LOADED_FILE = re.compile(
    r".*\.(safetensors|jinja|model|tiktoken)|.*model.*\.bin"
    r"|.*(config|tokenizer|vocab|tokens|template|normalizer).*\.json|(merges|vocab)\.txt"
)
_ALWAYS_READ_BYTES = 1 << 20
# File times are coarse, so a file that was written just now may change again without a trace in them.
_SETTLED_AFTER_S = 2


def weights_id(name: str) -> str:
    """A digest of a model's file or folder, or the commit that a name on the Hub stands for."""
    path = Path(name)
    if path.is_file():
        return _file_digest(path)[:16]
    if not path.is_dir():
        return _commit_on_hub(name)
    files = sorted(file for file in path.iterdir() if _LOADED_FILE.fullmatch(file.name) and file.is_file())
    digests = [f"{file.name} {_file_digest(file)}" for file in files]
    base = _base_of_adapter(path)
    if base and Path(base).resolve() != path.resolve():
        digests.append(weights_id(base))
    return text_hash("\n".join(digests), 16)


def public_name(name: str) -> str:
    """Without any local path, so that it can be published."""
    path = Path(name)
    return path.absolute().name if path.is_absolute() or path.exists() else name


def _base_of_adapter(folder: Path) -> str | None:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        config = orjson.loads((folder / "adapter_config.json").read_bytes())
        base: str | None = config["base_model_name_or_path"]
        return base
    return None


def _file_digest(path: Path) -> str:
    """Every byte counts, as fine-tuning may change few. A large file is read once, and again if it is written to."""
    stat = path.stat()
    state = (stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    kept_digest = kairos_home() / "weights" / text_hash(repr(state), 32)
    with contextlib.suppress(OSError):
        return kept_digest.read_text("ascii")
    is_settled = time.time() - stat.st_ctime > _SETTLED_AFTER_S
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if is_settled and stat.st_size > _ALWAYS_READ_BYTES:
        with contextlib.suppress(OSError), replacing(kept_digest) as temporary:
            temporary.write_text(digest, "ascii")
    return digest


def _commit_on_hub(name: str) -> str:
    """The commit that would be loaded: the Hub's latest if it can be reached, or else the one in its cache here."""
    import huggingface_hub

    for file in ("config.json", "adapter_config.json"):
        with contextlib.suppress(OSError, ValueError):
            snapshot = Path(huggingface_hub.hf_hub_download(name, file)).parent
            return f"{name}@{snapshot.name}"
    # Loading the model fails too, and says why.
    return name
