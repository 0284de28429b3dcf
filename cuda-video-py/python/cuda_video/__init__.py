"""Video files to tensors on NVIDIA GPUs. Importing it touches no driver."""

from ._batch import Batch
from ._cameras import Cameras, LiveBatch, SourceStatus
from ._convert import convert
from ._errors import (
    ArgumentError,
    DataError,
    DeviceError,
    Error,
    InputError,
    NotFoundError,
    OutOfMemoryError,
    UnsupportedError,
)
from ._loader import ClipBatch, Clips, Loader
from ._options import Conversion
from ._video import Video

__all__ = [
    "ArgumentError",
    "Batch",
    "Cameras",
    "ClipBatch",
    "Clips",
    "Conversion",
    "DataError",
    "DeviceError",
    "Error",
    "InputError",
    "LiveBatch",
    "Loader",
    "NotFoundError",
    "OutOfMemoryError",
    "SourceStatus",
    "UnsupportedError",
    "Video",
    "convert",
]
