// A whole frame, measured in samples.
#pragma once

#include "tile.cuh"

// The grid on which a channel's samples lie, along one axis.
struct Grid {
    int sub;      // log2 of the pixels for each sample
    int centred;  // whether a sample lies at the centre of those pixels, not on the first
};

struct Plane {
    u64 base;
    int pitch;
    int width, height;
    int step;  // bytes from one sample of a channel to the next

    u64 at(int x, int y) const { return base + u32(x * step) + wide_product(y, pitch); }
};

struct Image {
    const Format& format;
    int centred_x, centred_y;
    Surface surface;
    int width, height;
    // Every row starts on 16 bytes and can be read in whole tiles.
    bool aligned;

    Grid grid_x(int index) const {
        return is_chroma(index) ? Grid{format.sub_x, centred_x} : Grid{};
    }
    Grid grid_y(int index) const {
        return is_chroma(index) ? Grid{format.sub_y, centred_y} : Grid{};
    }

    // The plane that holds a channel, measured in its samples.
    Plane plane(int channel) const {
        const int index = once(plane_of(format, channel));
        return {pick(surface.base, CHANNELS, index), pick(surface.pitch, CHANNELS, index),
                ((width - 1) >> grid_x(channel).sub) + 1, ((height - 1) >> grid_y(channel).sub) + 1,
                format.steps[channel]};
    }
};
