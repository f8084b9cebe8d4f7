"""Finds and runs a sentence-transformers model. Only `Encoder` imports torch."""

import hashlib
import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treechain.errors import InputError
from treechain.progress import quiet

# A batch of about this many tokens keeps a small model's activations in a CPU's cache.
_TOKENS_PER_CPU_BATCH = 1024
_TOKENS_PER_GPU_BATCH = 16_384
_TEXTS_PER_SORT = 4096


@dataclass(frozen=True)
class Model:
    """A model whose files are on this machine."""

    name: str
    revision: str
    folder: Path | None = None  # None for a model of the Hugging Face Hub


def find_model(name: str | Path) -> Model:
    """The model in a folder, or on the Hub. Only a first use of a Hub model needs the network."""
    # In a notebook without ipywidgets, importing the Hub's client warns about its own bars.
    warnings.filterwarnings("ignore", "IProgress not found")
    if str(name) and Path(name).is_dir():
        folder = Path(name).resolve()
        return Model(folder.name, _hash_folder(folder), folder)
    model = _downloaded(str(name))
    if model is None:
        _load(str(name), device="cpu")
        model = _downloaded(str(name))
    if model is None:
        raise InputError(f"cannot tell the revision of the model {name!r}: pass its folder")
    return model


def _hash_folder(folder: Path) -> str:
    stamps = []
    for path in sorted(folder.rglob("*")):
        inside = path.relative_to(folder).as_posix()
        if path.is_file() and not inside.startswith("."):
            status = path.stat()
            stamps.append((inside, status.st_size, status.st_mtime_ns))
    return _hash_files(folder, tuple(stamps))


@lru_cache(maxsize=16)
def _hash_files(folder: Path, stamps: tuple[tuple[str, int, int], ...]) -> str:
    """The files are read again only once a name, size or time of change differs."""
    digest = hashlib.sha256()
    for inside, *_ in stamps:
        with (folder / inside).open("rb") as file:
            digest.update(os.fsencode(inside) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]


def _downloaded(name: str) -> Model | None:
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    home = os.environ.get("SENTENCE_TRANSFORMERS_HOME")
    for repository in [name] if "/" in name else [f"sentence-transformers/{name}", name]:
        for file in ("modules.json", "config.json"):
            try:
                path = try_to_load_from_cache(repository, file, cache_dir=home)
            except HFValidationError as error:
                raise InputError(
                    f"cannot load the model {name!r}: check the name, which is neither a folder "
                    "nor a Hub name"
                ) from error
            if isinstance(path, str):
                return Model(repository, Path(path).parent.name)  # snapshots/<commit>/<file>
    return None


def _load(source: str, **options: Any) -> Any:
    """Load without the libraries' warnings, and with their bars only where files may download."""
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging as bars

    had_bars, silenced = bars.is_progress_bar_enabled(), logging.root.manager.disable
    logging.disable(logging.WARNING)
    if quiet() or options.get("local_files_only"):
        bars.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        return SentenceTransformer(source, **options)
    except Exception as error:  # the loaders of several libraries share no narrower base
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot load the model {source!r}: check the name ({reason})") from error
    finally:
        logging.disable(silenced)
        if had_bars:
            bars.enable_progress_bar()  # type: ignore[no-untyped-call]


def has_bfloat16() -> bool:
    """Whether the device that `precision="fast"` uses multiplies bfloat16 in hardware."""
    import torch

    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return not torch.backends.mps.is_available() and bool(torch.cpu._is_avx512_bf16_supported())


class Encoder:
    def __init__(self, model: Model, precision: str) -> None:
        import torch

        exact = precision == "exact"
        source = str(model.folder or model.name)
        options = {"revision": model.revision, "device": "cpu" if exact else None}
        try:
            self._network = _load(source, local_files_only=True, **options)
        except InputError:  # an interrupted download leaves some files to fetch
            self._network = _load(source, **options)
        fast_type = torch.bfloat16 if has_bfloat16() else torch.float32
        self._network.to(torch.float64 if exact else fast_type)

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        vectors = self._network.encode(
            list(texts), batch_size=len(texts), convert_to_tensor=True, show_progress_bar=False
        )
        return np.asarray(vectors.float().cpu())

    def batches(
        self, texts: Sequence[str], batch_size: int | None
    ) -> Iterator[tuple[list[int], list[bool]]]:
        """Positions of texts of like token count, which need little padding; and which are cut."""
        on_cpu = self._network.device.type == "cpu"
        room = _TOKENS_PER_CPU_BATCH if on_cpu else _TOKENS_PER_GPU_BATCH
        by_length = sorted(range(len(texts)), key=lambda position: -len(texts[position]))
        for start in range(0, len(texts), _TEXTS_PER_SORT):
            window = np.array(by_length[start : start + _TEXTS_PER_SORT])
            tokens, cut_short = self._count_tokens([texts[position] for position in window])
            waiting = np.argsort(-tokens, kind="stable")
            while len(waiting):
                size = batch_size or max(1, room // max(1, tokens[waiting[0]]))
                batch, waiting = waiting[:size], waiting[size:]
                yield window[batch].tolist(), cut_short[batch].tolist()

    def _count_tokens(self, texts: list[str]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        network = self._network
        limit, tokenizer = network.max_seq_length, getattr(network, "tokenizer", None)
        if not callable(tokenizer) or not isinstance(limit, int):  # word vectors: any length fits
            return np.ones(len(texts), np.int64), np.zeros(len(texts), bool)
        prompt = network.prompts.get(network.default_prompt_name) or ""
        encoded = tokenizer(
            [prompt + text for text in texts],
            truncation=True,
            max_length=limit + 1,
            return_attention_mask=False,
            return_token_type_ids=False,
        )
        tokens = np.array([len(ids) for ids in encoded["input_ids"]])
        return tokens, tokens > limit


@lru_cache(maxsize=1)
def load_encoder(model: Model, precision: str) -> Encoder:
    """The last model used stays loaded, so that embedding one query at a time is quick."""
    return Encoder(model, precision)
