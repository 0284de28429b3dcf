"""Conversion of the user's own arrays."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from . import _native
from ._batch import CUDA, Batch
from ._errors import ArgumentError
from ._options import Conversion, Device, ordinal_of, with_defaults

if TYPE_CHECKING:
    from typing_extensions import Unpack

TAGS = {"format", "matrix", "range", "siting", "primaries", "transfer", "field_order"}


class Array(Protocol):
    """An array that speaks DLPack, such as PyTorch's, JAX's, CuPy's or NumPy's."""

    def __dlpack__(self, *arguments: Any, **keywords: Any) -> Any: ...  # noqa: ANN401
    def __dlpack_device__(self) -> tuple[Any, int]: ...


def convert(
    pictures: Array | Sequence[Array],
    *,
    format: str | None = None,
    tags: Mapping[str, str] | None = None,
    device: Device | None = None,
    **conversion: "Unpack[Conversion]",
) -> Batch:
    """Crops, scales and normalises pictures, as `Video.read` does frames.

    `pictures` is an array whose last axes are one picture's, and whose other axes are kept. Or it
    is a list of arrays, of any sizes, which makes one axis. They may be changed once this returns.

    By default they are RGB with the channels first or last, as `uint8` or `uint16`, or as
    `float16` or `float32` from 0 to 1, or RGBA in 8 bits. `format` names any other, such as `bgr`,
    `gray8`, or `nv12` with its chroma in the rows below its luma. `tags` says what is known of
    their colours, by the names that `Video.tags` has; the rest is guessed.

    Arrays on a GPU are read in place, and nothing waits. Those on the host are uploaded to
    `device`, by default 0, and the call waits for their conversion.
    """
    is_list = not hasattr(pictures, "__dlpack__")
    arrays: list[Any] = list(pictures) if is_list else [pictures]  # type: ignore[arg-type]
    if not all(hasattr(array, "__dlpack__") for array in arrays):
        raise TypeError("pictures are an array that speaks DLPack, or a list of such")
    # That of `Video.tags` is the decoder's, and not that of the frames which were read.
    if tags and tags.get("format") and not format:
        raise ArgumentError("the tags name a format, which may be a file's; give `format` too")
    source = {name: value for name, value in {**(tags or {}), "format": format}.items() if value}
    if unknown := source.keys() - TAGS:
        raise ArgumentError(f"there is no tag {min(unknown)!r}")
    if not arrays:
        raise ArgumentError("there are no pictures")
    places = [array.__dlpack_device__() for array in arrays]
    home: int = next((number for kind, number in places if kind == CUDA), 0)
    ordinal = ordinal_of(home if device is None else device)
    if any(kind == CUDA and number != ordinal for kind, number in places):
        raise ArgumentError("the pictures must all be on the host or on the one device")
    stream = _native.input_stream(ordinal)
    capsules = [
        capsule_of(array, stream if kind == CUDA else None)
        for array, (kind, _) in zip(arrays, places, strict=True)
    ]
    return Batch(_native.convert(capsules, is_list, source, with_defaults(conversion), ordinal))


def capsule_of(array: Array, stream: int | None) -> object:
    """The standard's way to ask: a producer from before DLPack 1.0 knows no `max_version`."""
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        return array.__dlpack__(stream=stream)
