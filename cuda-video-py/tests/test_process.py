"""Forks, signals and exits, each in a process of its own."""

import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def output_of(clip, device):
    def run(code):
        start = "import io, os, signal, cuda_video as cv\n"
        start += f"clip, device = {str(clip)!r}, {device!r}\n"
        command = [sys.executable, "-W", "ignore", "-c", start + textwrap.dedent(code)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


def test_importing_and_opening_load_no_driver_and_no_numpy(output_of):
    maps = output_of("cv.Video(clip); print(open('/proc/self/maps').read())")
    assert "_native" in maps and "libcuda.so" not in maps and "numpy" not in maps


def test_a_forked_child_gets_an_error_and_its_parent_goes_on(output_of):
    output = output_of("""
        video = cv.Video(clip, device=device)
        batch = video.read([0], width=8)
        batches = iter(cv.Loader([clip] * 20, cv.Clips(1), width=8, height=8, device=device))
        if os.fork() == 0:
            for call in (lambda: video.read([1], width=8), batch.__dlpack__, lambda: next(batches)):
                try:
                    call()
                except cv.DeviceError as error:
                    print("forked" in str(error))
        else:
            print(os.wait()[1], len(list(batches)))
    """)
    assert output.split() == ["True"] * 3 + ["0", "20"]


def test_exit_is_quiet_in_the_middle_of_an_epoch(output_of):
    assert (
        output_of("""
        files = [io.BytesIO(open(clip, "rb").read()) for _ in range(50)]
        batches = iter(cv.Loader(files, cv.Clips(8), width=8, height=8, device=device))
        kept = next(batches).__dlpack__()
    """)
        == ""
    )


@pytest.mark.parametrize(
    "call",
    [
        "next(iter(cv.Loader([file], cv.Clips(1), width=8, height=8, device=device)))",
        "video.read(list(range(50)) * 20, width=8, height=8)",
    ],
)
def test_ctrl_c_interrupts_a_wait(output_of, call):
    assert (
        output_of(f"""
        import time
        class Slow(io.BytesIO):
            is_armed = is_slow = False
            def read(self, size):
                if self.is_armed:
                    self.is_armed, self.is_slow = False, True
                    os.kill(os.getpid(), signal.SIGINT)
                time.sleep(0.1 * self.is_slow)
                return super().read(size)
        file = Slow(open(clip, "rb").read())
        video = cv.Video(file, device=device)
        file.is_armed = True
        # A background job starts with SIGINT ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            {call}
        except KeyboardInterrupt:
            print("interrupted")
    """)
        == "interrupted\n"
    )


def test_an_epoch_may_be_collected_on_its_own_thread(output_of):
    assert (
        output_of("""
        import gc
        gc.disable()
        class Collecting(io.BytesIO):
            def read(self, size):
                gc.collect()
                return super().read(size)
        for _ in range(5):
            files = [Collecting(open(clip, "rb").read()) for _ in range(8)]
            cycle = [iter(cv.Loader(files, cv.Clips(2), width=8, height=8, device=device))]
            cycle += [next(cycle[0]), cycle]
            del cycle
    """)
        == ""
    )
