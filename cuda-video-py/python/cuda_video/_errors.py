"""The exceptions. The native module finds them by name."""


class Error(Exception):
    """The base of this package's exceptions."""


class ArgumentError(Error, ValueError):
    """An argument is wrong."""


class DataError(Error):
    """A file is not video, or is damaged or cut off."""


class UnsupportedError(Error):
    """This GPU or this build cannot read that."""


class InputError(Error, OSError):
    """A file could not be read."""


class NotFoundError(InputError, FileNotFoundError):
    """There is no such file."""


class OutOfMemoryError(Error, MemoryError):
    """The GPU's memory or the host's ran out."""


class DeviceError(Error, RuntimeError):
    """The driver is missing or has failed, or the process was forked."""
