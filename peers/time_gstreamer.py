"""GStreamer's cudaconvertscale and cudacompositor, fed with frames that are already on the GPU."""

import time
from collections.abc import Iterator
from ctypes import CDLL, c_char_p, c_uint64, c_void_p, create_string_buffer

FRAMES = 64
ROUNDS = 60
WALL_LEAD, WALLS = 3, 2000
# In a GstBuffer, on a 64-bit machine.
PTS_OFFSET = 72
PLAYING, STOPPED = 4, 1
EOS_OR_ERROR = 0b11
PATIENCE = c_uint64(60 * 10**9)

core, app = CDLL("libgstreamer-1.0.so.0"), CDLL("libgstapp-1.0.so.0")


def get(library: CDLL, function: str, *arguments: object) -> c_void_p:
    """Calls a function that gives an object unless it fails."""
    getattr(library, function).restype = c_void_p
    if not (address := getattr(library, function)(*arguments)):
        raise RuntimeError(f"{function} gave nothing")
    return c_void_p(address)


def name() -> str:
    return (c_char_p(get(core, "gst_version_string").value).value or b"").decode()


def timed(source: str, result: str) -> float:
    # Both chains are in one pipeline, so that they share a CUDA context.
    description = (
        f"videotestsrc pattern=snow num-buffers={FRAMES}"
        f" ! video/x-raw,format={source},width=3840,height=2160 ! cudaupload"
        " ! video/x-raw(memory:CUDAMemory) ! appsink name=uploaded sync=0 async=0"
        " appsrc name=feed format=time max-bytes=0 ! cudaconvertscale"
        f" ! video/x-raw(memory:CUDAMemory),format={result}"
        " ! appsink name=converted sync=0 async=0 max-buffers=1 drop=1 wait-on-eos=0"
    )
    pipeline = get(core, "gst_parse_launch", description.encode(), None)
    uploaded, feed, converted = (
        get(core, "gst_bin_get_by_name", pipeline, it)
        for it in (b"uploaded", b"feed", b"converted")
    )
    core.gst_element_set_state(pipeline, PLAYING)
    samples = [get(app, "gst_app_sink_try_pull_sample", uploaded, PATIENCE) for _ in range(FRAMES)]
    app.gst_app_sink_try_pull_sample(uploaded, PATIENCE)
    app.gst_app_src_push_sample(feed, samples[0])
    get(app, "gst_app_sink_try_pull_sample", converted, PATIENCE)

    start = time.perf_counter()
    for sample in samples * ROUNDS:
        app.gst_app_src_push_sample(feed, sample)
    app.gst_app_src_end_of_stream(feed)
    return seconds_to_end(pipeline, converted, start) / (FRAMES * ROUNDS)


def seconds_to_end(pipeline: c_void_p, sink: c_void_p, start: float) -> float:
    bus = get(core, "gst_element_get_bus", pipeline)
    get(core, "gst_bus_timed_pop_filtered", bus, PATIENCE, EOS_OR_ERROR)
    # The last frame can be mapped only once the GPU has made it.
    last = get(app, "gst_app_sink_try_pull_sample", sink, PATIENCE)
    byte = create_string_buffer(1)
    core.gst_buffer_extract(get(core, "gst_sample_get_buffer", last), None, byte, c_uint64(1))
    seconds = time.perf_counter() - start
    core.gst_element_set_state(pipeline, STOPPED)
    return seconds


def timed_wall() -> float:
    """Sixteen 1080p sources as tiles of one 1080p frame, and a logo. Each is uploaded once."""
    layers = [("NV12", 1920, 1080, i % 4 * 480, i // 4 * 270, 480, 270) for i in range(16)]
    layers.append(("RGBA", 256, 128, 1632, 32, 256, 128))
    pads, chains = "", ""
    for i, (pixels, width, height, x, y, shown_width, shown_height) in enumerate(layers):
        place = {"xpos": x, "ypos": y, "width": shown_width, "height": shown_height}
        pads += "".join(f" sink_{i}::{name}={value}" for name, value in place.items())
        chains += (
            " videotestsrc pattern=snow num-buffers=1"
            f" ! video/x-raw,format={pixels},width={width},height={height},framerate=25/1"
            f" ! cudaupload ! video/x-raw(memory:CUDAMemory) ! appsink name=uploaded{i} async=0"
            f" appsrc name=feed{i} format=time max-bytes=0 ! wall.sink_{i}"
        )
    description = (
        f"cudacompositor name=wall{pads}"
        " ! video/x-raw(memory:CUDAMemory),format=NV12,width=1920,height=1080,framerate=25/1"
        f" ! appsink name=composed sync=0 async=0 max-buffers=1 drop=1 wait-on-eos=0{chains}"
    )
    pipeline = get(core, "gst_parse_launch", description.encode(), None)

    def named(name: str) -> c_void_p:
        return get(core, "gst_bin_get_by_name", pipeline, name.encode())

    core.gst_element_set_state(pipeline, PLAYING)
    feeds = []
    for i in range(len(layers)):
        sample = get(app, "gst_app_sink_try_pull_sample", named(f"uploaded{i}"), PATIENCE)
        app.gst_app_src_set_caps(named(f"feed{i}"), get(core, "gst_sample_get_caps", sample))
        feeds.append((named(f"feed{i}"), repeats(sample, WALL_LEAD + WALLS)))
    # The compositor waits for every feed, so it makes the first few frames and then stands still.
    for i, (feed, buffers) in enumerate(feeds):
        for buffer in buffers if i > 0 else buffers[:WALL_LEAD]:
            app.gst_app_src_push_buffer(feed, buffer)
    get(app, "gst_app_sink_try_pull_sample", named("composed"), PATIENCE)

    start = time.perf_counter()
    for buffer in feeds[0][1][WALL_LEAD:]:
        app.gst_app_src_push_buffer(feeds[0][0], buffer)
    for feed, _ in feeds:
        app.gst_app_src_end_of_stream(feed)
    return seconds_to_end(pipeline, named("composed"), start) / WALLS


def repeats(sample: c_void_p, count: int) -> list[c_void_p]:
    """Buffers that share the sample's memory, at 25 frames a second."""
    original = get(core, "gst_sample_get_buffer", sample)
    copies = [get(core, "gst_mini_object_copy", original) for _ in range(count)]
    for i, copy in enumerate(copies):
        c_uint64.from_address((copy.value or 0) + PTS_OFFSET).value = i * 40_000_000
    return copies


def times() -> Iterator[tuple[str, float]]:
    core.gst_init(None, None)
    yield "nv12-rgba", timed("NV12", "RGBA")
    yield "nv12-rgb", timed("NV12", "RGB")
    yield "rgb-nv12", timed("RGB", "NV12")
    yield "p010-nv12", timed("P010_10LE", "NV12")
    yield "wall", timed_wall()
