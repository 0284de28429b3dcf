name: GPU

# Not on pull requests: those would run a stranger's code on the self-hosted machine.
on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  bundle:
    # The oldest hosted image, so that the programs need no newer C library than the GPU runner has.
    runs-on: ubuntu-22.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update && sudo apt-get install -y meson nasm
      - run: cargo xtask gpu-bundle
      # An artifact loses its files' modes; an archive keeps them.
      - run: tar -C target -cf gpu-bundle.tar gpu-bundle
      - uses: actions/upload-artifact@v4
        with:
          name: gpu-bundle
          path: gpu-bundle.tar

  test:
    needs: bundle
    runs-on: [self-hosted, linux, x64, gpu]
    timeout-minutes: 30
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: gpu-bundle
      - run: rm -rf gpu-bundle && tar -xf gpu-bundle.tar
      - run: gpu-bundle/run
      - run: gpu-bundle/cuda-video bench --device 0
