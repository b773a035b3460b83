"""Where a pretrained backbone's weights are: in PC_DATA, or in Hugging Face's cache."""

# Studies with no pretrained backbone are planned without it.
__lazy_modules__ = ["huggingface_hub"]

import os
from pathlib import Path

from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

from pc.config.settings import BackboneSettings
from pc.data.checksums import file_checksum
from pc.util.errors import UserError, first_line
from pc.util.paths import at_home
from pc.util.progress import console

FILE = "model.safetensors"
_DAY = 86_400


def weights_at_hand(backbone: BackboneSettings) -> Path | None:
    return _own_copy(backbone) or _cached(backbone)


def fetch_weights(backbone: BackboneSettings) -> Path:
    """Give the verified file. The network is used only if it is not at hand, or is damaged in the cache."""
    if own := _own_copy(backbone):
        if problem := _problem_with(own, backbone):
            raise UserError(f"{own} {problem}. Move it away, and pc will download the right file.")
        return own
    path = _cached(backbone) or _download(backbone)
    if not (problem := _problem_with(path, backbone)):
        return path
    # The path is a link. Were it only deleted, the hub's client would link the same bytes again.
    console.print(f"{path} {problem}, so it is downloaded again.")
    path = _download(backbone, again=True)
    if problem := _problem_with(path, backbone):
        raise UserError(f"What came from {_url(backbone)} {problem}. Check its `sha256` and `revision`.")
    return path


def _own_copy(backbone: BackboneSettings) -> Path | None:
    if (root := os.environ.get("PC_DATA")) and (own := at_home(root) / _own_file(backbone)).exists():
        return own
    return None


def _cached(backbone: BackboneSettings) -> Path | None:
    cached = try_to_load_from_cache(_repository(backbone), FILE, revision=backbone.revision)
    return Path(cached) if isinstance(cached, str) else None


def _problem_with(path: Path, backbone: BackboneSettings) -> str | None:
    if backbone.sha256 and (found := file_checksum(path, "sha256")) != f"sha256:{backbone.sha256}":
        return f"has the checksum {found}, not the one that the settings give for {backbone.name}"
    return None


def _download(backbone: BackboneSettings, again: bool = False) -> Path:
    # Mirrors tell their users to set this to decades, which overflows the HTTP client's timer.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _DAY)
    try:
        return Path(
            hf_hub_download(_repository(backbone), FILE, revision=backbone.revision, force_download=again)
        )
    except Exception as error:  # the hub, its HTTP client and the disk each have their own
        raise UserError(
            f"Cannot download the weights of {backbone.name}: {first_line(error)} If you can get "
            f"{_url(backbone)} another way, save it as PC_DATA/{_own_file(backbone)}."
        ) from error


def _url(backbone: BackboneSettings) -> str:
    return f"https://huggingface.co/{_repository(backbone)}/resolve/{backbone.revision or 'main'}/{FILE}"


def _repository(backbone: BackboneSettings) -> str:
    return f"timm/{backbone.timm}"


def _own_file(backbone: BackboneSettings) -> str:
    return f"weights/{backbone.timm}.safetensors"
