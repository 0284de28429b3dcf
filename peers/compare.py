"""Times cuda-video and the other libraries that are installed, and prints one JSON report.

docs/performance.md says what each needs, and which job stands in where it cannot do ours.
"""

import argparse
import importlib
import json
import subprocess
import sys
from pathlib import Path

PEERS = ["cvcuda", "npp", "gstreamer", "ffmpeg"]


def output_of(*command: str) -> object:
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="cuda-video", help="the cuda-video to time")
    parser.add_argument("--only", choices=PEERS, help="print one library's times and no more")
    arguments = parser.parse_args()
    if arguments.only:
        peer = importlib.import_module(f"time_{arguments.only}")
        times = {case: round(seconds * 1e6, 2) for case, seconds in peer.times()}
        print(json.dumps({"name": peer.name(), "us": times}))
        return

    ours = output_of(arguments.program, "bench", "--json", "--device", "0")
    peers = []
    for peer_name in PEERS:
        # In a process of its own, no library keeps memory or threads while the next is timed.
        try:
            peers.append(output_of(sys.executable, str(Path(__file__)), "--only", peer_name))
        except subprocess.CalledProcessError:
            print(f"{peer_name} failed, and is left out", file=sys.stderr)
    print(json.dumps({"ours": ours, "peers": peers}, indent=2))


if __name__ == "__main__":
    main()
