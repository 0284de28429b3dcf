// A thread's square of samples.
#pragma once

#include "pq_table.cuh"

// One channel, as [row][column]: codes times CODE if they were lifted, or plus BIAS.
struct Tile {
    float at[TILE][TILE];

    float& operator[](int i) { return at[i / TILE][i % TILE]; }
    float operator[](int i) const { return at[i / TILE][i % TILE]; }
};

__forceinline__ void transpose(Tile& tile) {
    const Tile old = tile;
    UNROLL for (int i = 0; i < TILE * TILE; i++) tile[i] = old.at[i % TILE][i / TILE];
}

// Changes the light of the tiles' first `columns` columns and `rows` rows.
__forceinline__ void recolour_tile(const Recolouring& how, int columns, int rows,
                                   Tile (&tiles)[CHANNELS]) {
    Registers<float, TILE * TILE, CHANNELS> pixels;
    UNROLL for (int i = 0; i < TILE * TILE * CHANNELS; i++) {
        pixels(i / CHANNELS, i % CHANNELS) = tiles[i % CHANNELS][i / CHANNELS];
    }
    auto pq = [](float value) { return choices.has_pq_table ? look_up_pq(value) : from_pq(value); };
    for (int row : unrolled(rows)) {
        for (int column : unrolled(columns)) recolour(how, pq, pixels, row * TILE + column);
    }
    UNROLL for (int i = 0; i < TILE * TILE * CHANNELS; i++) {
        tiles[i % CHANNELS][i / CHANNELS] = pixels(i / CHANNELS, i % CHANNELS);
    }
}
