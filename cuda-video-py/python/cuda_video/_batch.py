"""A result, and the protocols by which other libraries take it."""

import importlib
from typing import Any

from . import _native

# DLPack's numbers.
CPU, CUDA = 1, 2
DEFAULT_STREAM = 1


class Batch:
    """Pictures on the GPU.

    `torch.from_dlpack` and its like take it in place, with no wait. `numpy.asarray` downloads it.
    Its memory is used again once it, and all that was made from it in place, is gone.
    """

    def __init__(self, array: _native.Array) -> None:
        self._array = array
        self._is_lent = False

    @property
    def shape(self) -> tuple[int, ...]:
        """The lengths of its axes."""
        return tuple(self._array.shape)

    @property
    def dtype(self) -> str:
        """NumPy's name for its numbers."""
        return self._array.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape}, dtype={self.dtype})"

    def __dlpack_device__(self) -> tuple[int, int]:
        device = self._array.device
        return (CPU, 0) if device is None else (CUDA, device)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Lends the pictures in place, and makes `stream` wait for them."""
        if (copy and self._array.device is not None) or dl_device not in (
            None,
            self.__dlpack_device__(),
        ):
            raise BufferError("a batch is lent only in place; numpy.asarray gives a copy")
        was_lent, self._is_lent = self._is_lent, True
        is_versioned = max_version is not None and max_version[0] >= 1
        return self._array.capsule(stream or DEFAULT_STREAM, is_versioned, was_lent)

    def __array__(self, dtype: object = None, copy: bool | None = None) -> Any:  # noqa: ANN401
        if copy is False:
            raise ValueError("a batch cannot leave the GPU without a copy")
        numpy = importlib.import_module("numpy")
        array = numpy.empty(self.shape, self.dtype)
        self._array.download(array.ctypes.data, array.nbytes, self._is_lent)
        return numpy.asarray(array, dtype)
