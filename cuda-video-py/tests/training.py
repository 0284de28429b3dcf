"""A small model trains from a Loader for two minutes. It needs a GPU to itself, and PyTorch."""

import os
import subprocess
import time

import torch

from cuda_video import Clips, Loader

SECONDS = 120
SCENES = {"testsrc2": "1280x720", "smptebars": "640x360", "gradients": "1920x1080"}
# What allocators keep in hand comes and goes by about so many MiB, of the GPU's and of the host's.
SLACK = (64, 32)


def levels():
    """MiB of GPU memory, MiB of host memory, descriptors and threads."""
    free, total = torch.cuda.mem_get_info()
    with open("/proc/self/statm") as sizes:
        resident = int(sizes.read().split()[1]) * os.sysconf("SC_PAGESIZE")
    counts = (len(os.listdir(f"/proc/self/{it}")) for it in ("fd", "task"))
    return (total - free) >> 20, resident >> 20, *counts


def test_the_model_learns_and_memory_stays_level(tmp_path):
    for scene, size in SCENES.items():
        source = f"{scene}=s={size}:r=30:d=4"
        encoding = "-c:v libx264 -preset veryfast -g 30 -pix_fmt yuv420p".split()
        command = ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", source, *encoding]
        subprocess.run([*command, tmp_path / f"{scene}.mp4"], check=True)
    loader = Loader(
        [tmp_path / f"{scene}.mp4" for scene in SCENES] * 67,
        Clips(frames=16, stride=4, random=True),
        labels=[0, 1, 2] * 67,
        batch_size=8,
        shuffle=True,
        random_crop=(0.3, 1),
        random_flip=True,
        width=224,
        height=224,
    )
    torch.manual_seed(0)
    nn = torch.nn
    layers = [nn.Conv3d(3, 16, 4, 4), nn.ReLU(), nn.Conv3d(16, 32, 3, 2), nn.ReLU()]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(32, 3)).cuda()
    optimiser = torch.optim.Adam(model.parameters())

    start, losses, samples = time.monotonic(), [], []
    while time.monotonic() - start < SECONDS:
        total, epoch = 0, []
        for batch in loader:
            scores = model(torch.from_dlpack(batch).transpose(1, 2))
            loss = nn.functional.cross_entropy(scores, torch.tensor(batch.labels, device="cuda"))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            total += loss.detach()
            epoch.append(levels())
        losses.append(float(total) / len(loader))
        samples.append([max(each) for each in zip(*epoch, strict=True)])

    quarter = len(samples) // 4
    parts = [samples[it * quarter : (it + 1) * quarter] for it in range(3)] + [samples[-quarter:]]
    highest = [[max(each) for each in zip(*part, strict=True)] for part in parts]
    rate = 201 * len(losses) / (time.monotonic() - start)
    print(f"{rate:.0f} clips/s; loss {losses[0]:.3f} to {losses[-1]:.4f}; by quarter: {highest}")
    assert losses[-1] < losses[0] / 4
    for early, late, slack in zip(highest[1], highest[3], SLACK, strict=False):
        assert late <= early + slack
