"""Hugging Face models, by hub name or from a folder: quietly, and without foreign code."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from transformers import AutoConfig
from transformers.utils import logging

from aldet.records.errors import AldetError, first_few

REMEDY = (
    "Check the name and the network. Or download the model on another machine, with "
    "`hf download NAME --local-dir FOLDER`, and give that folder."
)


def load_pretrained(auto_class: Any, source: str | Path, remedy: str = REMEDY) -> Any:
    """The model in float32 and in evaluation mode. A `Path` is a folder, and a `str` a hub name.

    `auto_class` is one such as `AutoModel`. `remedy` ends the error if the hub does not answer.
    """
    config = load_config(source, remedy)
    # Otherwise a hub model without safetensors is fetched from a pull request to its repository.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    with loading(source, remedy):
        model, report = auto_class.from_pretrained(
            source,
            config=config,
            dtype="float32",
            output_loading_info=True,
            trust_remote_code=False,
            use_kernels=False,
            use_safetensors=True,
        )
    if missing := sorted(report["missing_keys"]):  # transformers would leave them random
        raise AldetError(
            f"{source} lacks weights of a {type(model).__name__}:{first_few(missing, 3)}\n"
            "Give a model that was trained for this task."
        )
    return model


def load_config(source: str | Path, remedy: str = REMEDY) -> Any:
    if isinstance(source, Path) and not (source / "config.json").is_file():
        raise AldetError(
            f"{source} is not a folder with a config.json. Give the whole folder of a Hugging Face "
            "model, as `save_pretrained` writes it."
        )
    with loading(source, remedy):
        return without_foreign_code(AutoConfig.from_pretrained(source, trust_remote_code=False))


def without_foreign_code(config: Any) -> Any:
    """A config can name an attention kernel on the hub, and a pickle as its weights."""
    config._attn_implementation = None
    config.transformers_weights = None
    return config


@contextmanager
def loading(source: str | Path, remedy: str = REMEDY) -> Iterator[None]:
    """Keep transformers quiet, and explain its failures."""
    try:
        with quiet():
            yield
    except Exception as error:  # the hub's client has many kinds, with no common base
        raise AldetError(_explain(source, str(error), remedy)) from error


@contextmanager
def quiet() -> Iterator[None]:
    """Without load reports and progress bars."""
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def _explain(source: str | Path, error: str, remedy: str) -> str:
    cause = error.strip().partition("\n")[0]
    if "file named model.safetensors" in error:
        return (
            f"{source} has no model.safetensors. A pytorch_model.bin is a pickle, which can run "
            "code, so it is not loaded. If you trust it, load it with transformers yourself, "
            "call `save_pretrained(FOLDER)`, and give that folder."
        )
    if "custom code" in error:
        return f"{source} needs code of its own, which is never run. Choose another model."
    if "for this kind of AutoModel" in error:
        return f"{source} is a model for another task ({cause}) Choose another model."
    if isinstance(source, Path):
        return f"The model in {source} cannot be loaded ({cause}). Save or download it again."
    return (
        f"{source} is no folder here, and could not be loaded from huggingface.co ({cause}). "
        + remedy
    )
