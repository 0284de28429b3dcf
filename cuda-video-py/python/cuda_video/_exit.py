"""Ends our threads, as none may be inside the driver or calling a file object when Python ends."""

import atexit
import weakref

from . import _native

running: "weakref.WeakSet[_native.Epoch | _native.Cameras]" = weakref.WeakSet()


@atexit.register
def end_threads() -> None:
    for each in list(running):
        each.close()
    _native.shut_down()
