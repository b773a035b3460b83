"""Fetching pretrained weights, with Hugging Face's own client, from a hub on the loopback."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants
from samples import PARAMS, small

from pc.config.settings import BackboneSettings
from pc.models.pretrained import fetch_weights, weights_at_hand
from pc.runs.identity import run_name
from pc.util.errors import UserError

OLD, NEW = "a" * 40, "b" * 40
FILES = {OLD: b"the weights that were pinned", NEW: b"later weights"}
PINNED = BackboneSettings(
    name="net", filters=None, timm="net.tag", revision=OLD, sha256=hashlib.sha256(FILES[OLD]).hexdigest()
)


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        commit = self.path.split("/")[-2].replace("main", NEW)
        self.send_response(200)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha256(FILES[commit]).hexdigest())
        self.send_header("Content-Length", len(FILES[commit]))
        self.end_headers()
        return FILES[commit]

    def do_GET(self):
        if not self.path.endswith(".safetensors"):
            return self.send_error(404)
        self.server.downloads.append(self.path)
        return self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.downloads, url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server.downloads
        server.shutdown()


def test_the_pinned_revision_is_fetched_once_though_the_repository_has_moved_on(downloads):
    latest = PINNED.model_copy(update={"revision": None, "sha256": None})
    assert fetch_weights(latest).read_bytes() == FILES[NEW]
    assert weights_at_hand(PINNED) is None
    assert fetch_weights(PINNED).read_bytes() == FILES[OLD]
    assert fetch_weights(PINNED) == weights_at_hand(PINNED) and len(downloads) == 2


@pytest.mark.parametrize("link_deleted", [False, True])
def test_a_damaged_file_in_the_cache_is_downloaded_again(downloads, link_deleted):
    link = fetch_weights(PINNED)
    link.write_bytes(FILES[OLD][::-1])
    if link_deleted:
        link.unlink()
    assert fetch_weights(PINNED).read_bytes() == FILES[OLD] and len(downloads) == 2


def test_a_checksum_that_the_revision_does_not_have_is_blamed_on_the_settings(downloads):
    with pytest.raises(UserError, match=f"{NEW}/model.safetensors has the checksum.*Check its `sha256`"):
        fetch_weights(PINNED.model_copy(update={"revision": NEW}))


def test_every_shipped_backbone_is_pinned_and_its_revision_renames_no_run():
    pretrained = [name for name, layer in PARAMS.backbones.items() if layer.get("timm")]
    assert "resnet-18" in pretrained
    for name in pretrained:
        pinned, unpinned = (
            small("protonet", f"backbone.name={name}", *more) for more in ([], ["backbone.revision=null"])
        )
        assert pinned.backbone.revision and run_name(pinned, "data", ()) == run_name(unpinned, "data", ())
