"""Reads clips in the GPU actors of Ray Data. Only this module needs Ray."""

import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy
import ray.data

from ._errors import ArgumentError
from ._loader import ClipBatch, Clips, Loader
from ._options import Conversion, Device, Source, with_defaults

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["read_clips"]

Model = Callable[[ClipBatch], Any]
Rows = dict[str, Any]

# An actor takes so many batches at once, so that some are decoded while the model has another.
BATCHES_AT_ONCE = 8


def read_clips(
    dataset: ray.data.Dataset,
    clips: Clips,
    *,
    column: str = "path",
    make_model: Callable[[], Model] | None = None,
    batch_size: int = 8,
    actors: int | None = None,
    device: Device = 0,
    **conversion: "Unpack[Conversion]",
) -> ray.data.Dataset:
    """Gives each row of `dataset` an `output` and an `error`, from the file in its `column`.

    That column has paths that every node can read, or the files' bytes, which are then dropped.
    `output` is the clip, or its row of what the model returns for a `ClipBatch`. Each actor calls
    `make_model` once. `error` is empty, or says why the file was bad; `output` is then `None`.

    Each actor takes one GPU, which is its device 0, and by default there is one on every GPU. The
    other keywords are those of `Conversion`, of which `width` and `height` are required.
    """
    if clips.random:
        raise ArgumentError("no seed can fix random clips here, as Ray chooses the rows' order")
    if not (conversion.get("width") and conversion.get("height")):
        raise ArgumentError("clips from several files need a width and a height")
    size = {"size": actors} if actors else {"min_size": 1}
    return dataset.map_batches(
        Actor,
        fn_constructor_args=(
            clips,
            column,
            make_model,
            batch_size,
            device,
            with_defaults(conversion),
        ),
        batch_size=batch_size * BATCHES_AT_ONCE,
        compute=ray.data.ActorPoolStrategy(**size),
        num_gpus=0 if device == "emulator" else 1,
    )


class Actor:
    """It keeps its model, and its process keeps the decoders."""

    def __init__(
        self,
        clips: Clips,
        column: str,
        make_model: Callable[[], Model] | None,
        batch_size: int,
        device: Device,
        conversion: Conversion,
    ) -> None:
        self.column = column
        self.model = make_model() if make_model else lambda batch: batch
        self.load: Callable[[list[Source]], Loader] = lambda files: Loader(
            files, clips, batch_size=batch_size, errors="skip", device=device, **conversion
        )
        # The rows report them.
        warnings.filterwarnings("ignore", "skipped ", UserWarning, __name__)

    def __call__(self, rows: Rows) -> Iterator[Rows]:
        files = rows[self.column].tolist()
        if isinstance(files[0], bytes):
            rows = {name: values for name, values in rows.items() if name != self.column}
        loader = self.load(files)

        def part(ids: list[int], output: object, errors: list[str]) -> Rows:
            kept = {name: values[ids] for name, values in rows.items()}
            return kept | {"output": output, "error": errors}

        for batch in loader:
            yield part(batch.ids, numpy.asarray(self.model(batch)), [""] * len(batch))
        if bad := loader.skipped:
            yield part(list(bad), [None] * len(bad), [str(error) for error in bad.values()])
