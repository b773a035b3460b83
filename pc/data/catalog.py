"""Find the copy of a dataset to use. This runs in every dry run, so it is offline and quick."""

import os
from pathlib import Path

from pc.config.params import DataOptions, OwnImages, Params
from pc.data.adoption import key_to_use
from pc.data.datasets import DATASETS
from pc.data.paths import OWN_SPLIT, is_clutter
from pc.data.schema import Dataset, Layout
from pc.data.source import Source
from pc.util.errors import UserError, choose
from pc.util.paths import at_home


def source_of(params: Params, name: str) -> Source:
    return locate(name, params.data, params.source(name))


def locate(name: str, options: DataOptions, own: OwnImages | None = None) -> Source:
    """Prefer `data.imagenet_folder`, then PC_DATA, then the download."""
    try:
        source = _own(name, own) if own else _find(name, choose(DATASETS, name, "dataset"), options)
        keys = source.current_keys()
        return _with(source, key=key_to_use(source, keys), fresh_key=keys.today)
    except OSError as error:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}.") from error


def _own(name: str, images: OwnImages) -> Source:
    layout = Layout(label="your own images", reader="own.read")
    dataset = Dataset(
        shape=images.shape,
        drawings=images.drawings,
        fixed_test=bool(images.fixed_test),
        code=("own",),
        layouts=(layout,),
        classes=(0, 0, 0),
        images=0,
    )
    path = images.path and at_home(images.path)
    source = Source(name=name, key="", dataset=dataset, layout=layout, origin="own images")
    source = _with(source, own_images=images.model_copy(update={"path": path}))
    if path and (path / OWN_SPLIT).exists():
        return _with(source, split_file=path / OWN_SPLIT, own_split=True)
    return source


def _find(name: str, dataset: Dataset, options: DataOptions) -> Source:
    root = _folder(Path(os.environ["PC_DATA"]), "PC_DATA") if os.environ.get("PC_DATA") else None
    source = Source(
        name=name,
        key="",
        dataset=dataset,
        layout=dataset.layouts[0],
        origin="download" if dataset.downloads else "built in",
        imagenet_terms_accepted=options.accept_imagenet_terms,
    )
    if dataset.ilsvrc and options.imagenet_folder:
        files: tuple[Path, ...] = (_folder(options.imagenet_folder, "data.imagenet_folder"),)
        source = _with(source, origin="ILSVRC folder", layout=dataset.ilsvrc, own_files=files)
    elif dataset.downloads and root:
        copy = root / (dataset.archive or name)
        if layout := _layout_in(copy, dataset):
            files = tuple(copy / file for file in layout.files)
            source = _with(source, origin="own copy", layout=layout, own_files=files)

    if root:
        copies = {each.file: root / each.dataset / each.file for each in source.layout.lists if each.dataset}
        source = _with(source, borrowed={file: path for file, path in copies.items() if path.exists()})
        own, stand_in = root / name / OWN_SPLIT, root / "splits" / f"{name}.json"
        if own.exists():
            return _with(source, split_file=own, own_split=True)
        if source.layout.split and stand_in.exists():
            return _with(source, split_file=stand_in)
    return source


def _with(source: Source, **changes: object) -> Source:
    return source.model_copy(update=changes)


def _folder(path: Path, setting: str) -> Path:
    if not at_home(path).is_dir():
        raise UserError(f"{setting} is {path}, which is not a folder (looking from {Path.cwd()}).")
    return at_home(path).resolve()


def _layout_in(folder: Path, dataset: Dataset) -> Layout | None:
    """None if the folder holds no copy. Half a copy is an error, not a reason to start downloading."""
    for layout in dataset.layouts:
        if all((folder / file).exists() for file in layout.files):
            return layout
    names = sorted(path.name for path in folder.iterdir()) if folder.exists() else []
    found = [name for name in names if name != OWN_SPLIT and not is_clutter(name)]
    if not found:
        return None
    wanted = "".join(f"\n  {', '.join(layout.files)}" for layout in dataset.layouts)
    held = ", ".join(found[:5]) + (", ..." if len(found) > 5 else "")
    raise UserError(f"{folder} holds {held}. It must hold all the names on one of these lines:{wanted}")
