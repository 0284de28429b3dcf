// Converts between frames of any two sizes, with any filter, geometry and change of colour.
//
// A block makes some bands, one below the other, on one grid of the destination. It resamples each
// source channel that they need into a tile of each thread's registers, and its warps do not wait
// for one another meanwhile.

#include "light.cuh"
#include "stage.cuh"
#include "write.cuh"

// The most rows of a block.
constexpr int TALLEST = THREADS;
// For subsampled chroma, the alpha of each sample's first pixel is resampled as a fifth channel.
constexpr int THINNED_ALPHA = CHANNELS;

// How a pass reads the source.
struct alignas(16) Reading {
    int kept[2];       // where the weights from each grid are
    int kept_taps[2];  // how many there are for each column
    int direct;        // whether threads can store their own tiles, where those are whole
    Crew crew;
    int layer_count;
    Layer layers[CHANNELS + 1];
    Feed feeds[CHANNELS + 1];
};

struct General {
    Reading readings[2];
    Layer alphas[2];  // on each grid, if alpha weights colour and has a plane of its own
    Recolouring recolouring;
};

// What comes in twos is for the source's two grids.
struct Shared {
    Columns columns[WARPS];
    Job<General> job;
    ColumnTaps across[2];
    Taps down[2][TALLEST];
    alignas(16) Span reached[2];  // by the columns
    alignas(16) float weights[KEPT_WEIGHTS];
};

class Block {
public:
    Block(Shared& shared, const Share& share)
        : shared(shared),
          job(shared.job.own),
          pass(shared.job.passes[share.on_chroma]),
          reading(job.readings[share.on_chroma]),
          on_chroma(share.on_chroma),
          has_bars(share.has_bars),
          left(share.left),
          top(share.top),
          width(share.width),
          height(share.height) {}

    void run() {
        find_taps();
        __syncthreads();
        const bool direct = reading.direct & ((width | height) % TILE == 0);
        NO_UNROLL for (int band = 0; band < height; band += ROWS) {
            const int y = top + band, rows = min(ROWS, height - band);
            bool shown = tile_y() < rows;
            if (direct & !shown) break;
            if (has_bars) {
                shown &= pass.picture_across.meets(left, width) &
                         pass.picture_down.meets(y + tile_y(), TILE);
            }
            Tile tiles[CHANNELS] = {}, chroma_sums = {};
            NO_UNROLL for (int layer = shown ? reading.layer_count : 0; layer-- > 0;) {
                resample(reading.layers[layer], band, tiles, chroma_sums);
            }
            finish(tiles, chroma_sums);
            write_plane<0>(y, rows, direct, tiles);
            write_plane<1>(y, rows, direct, tiles);
            write_plane<2>(y, rows, direct, tiles);
            write_plane<3>(y, rows, direct, tiles);
        }
    }

private:
    // The corner of the thread's tile in a band.
    static int tile_x() { return threadIdx.x * TILE; }
    static int tile_y() { return threadIdx.y * TILE; }
    bool has_tile() const { return tile_x() < width; }

    // Each thread takes one column and one row.
    void find_taps() {
        const int thread = thread_in_block();
        NO_UNROLL for (int turn = 0; turn < 4; turn++) {
            const int grid = turn / 2, is_row = turn % 2;
            if (!(pass.grids >> grid & 1) ||
                thread >= (is_row ? pass.block_height : pass.block_width))
                continue;
            const Axis axis = pass.axes[grid][is_row];
            Span reached;
            const Taps taps = taps_of(axis, (is_row ? top : left) + thread,
                                      is_row && SPEC(WHOLE_WEIGHTS), reached);
            if (is_row) {
                shared.down[grid][thread] = taps;
                continue;
            }
            shared.across[grid].set(thread, taps);
            const int lowest = axis.advance < 0 ? width - 1 : 0;
            if (thread == lowest) shared.reached[grid].first = reached.first;
            if (thread == width - 1 - lowest) shared.reached[grid].last = reached.last;
            NO_UNROLL for (int tap = 0; tap < reading.kept_taps[grid]; tap++) {
                shared.weights[reading.kept[grid] + tap * pass.block_width + thread] =
                    weight_of(axis, taps, taps.first + tap) * taps.gain;
            }
        }
    }

    // The layer's groups of samples that any tap lies in.
    Span reached_in(const Layer& layer) const {
        if (!src.in_pairs()) return shared.reached[layer.grid];
        const Span luma = shared.reached[0], chroma = shared.reached[1];
        return {min(luma.first >> 1, chroma.first), max(luma.last >> 1, chroma.last)};
    }

    void resample(const Layer& layer, int band, Tile (&tiles)[CHANNELS], Tile& chroma_sums) {
        Columns& columns = shared.columns[threadIdx.y];
        const int size = Elements(src).size;
        const Span groups = reached_in(layer);
        const u32 begin = groups.first * layer.step & -(CHUNK << size),
                  end = (groups.last + 1) * layer.step;
        const u32 span = SPAN << size;
        u32 start = begin;
        NO_UNROLL do {
            filter_down(src, layer, job.alphas[layer.grid], start, min(end, start + span),
                        pass.axes[layer.grid][1], &shared.down[layer.grid][band + tile_y()],
                        columns);
            UNROLL for (int tile = 0; tile <= THINNED_ALPHA; tile++) {
                if (!(SPEC(TILES) >> tile & 1) || !(layer.tiles >> tile & 1)) continue;
                const Feed feed = reading.feeds[tile];
                const Crew crew = reading.crew;
                Tile& sums = tile == THINNED_ALPHA ? chroma_sums : tiles[tile % CHANNELS];
                if (int(crew.x()) < width) {
                    filter_across(feed, start >> size, end - begin <= span, pass.axes[feed.grid][0],
                                  shared.across[feed.grid], shared.weights, pass.block_width, crew,
                                  columns, sums);
                }
                if (start + span >= end) crew.gather(sums);
            }
            start += span;
        } while (start < end);
    }

    // Undoes the weighting by alpha, changes primaries and transfer, and turns the tiles.
    void finish(Tile (&tiles)[CHANNELS], const Tile& chroma_sums) const {
        const int alpha = SPEC(WEIGHTING_ALPHA);  // the first channel, the last, or -1
        if (alpha >= 0) {
            UNROLL for (int i = 0; i < TILE * TILE; i++) {
                const float scale =
                    reciprocal((alpha == 0 ? tiles[0][i] : tiles[3][i]) + LEAST_ALPHA);
                const float chroma_scale =
                    src.subsampled() ? reciprocal(chroma_sums[i] + LEAST_ALPHA) : scale;
                UNROLL for (int c = 0; c < CHANNELS; c++) {
                    tiles[c][i] *= is_chroma(c) ? chroma_scale : c == alpha ? 1 : scale;
                }
            }
        }
        if (SPEC(SRC_TRANSFERS)) recolour(job.recolouring, src.channels, TILE, tiles);
        if (SPEC(TRANSPOSED)) {
            UNROLL for (Tile& tile : tiles) {
                const Tile old = tile;
                UNROLL for (int i = 0; i < TILE * TILE; i++) tile[i] = old.at[i % TILE][i / TILE];
            }
        }
    }

    // Each channel of a format in pairs is written as if it were a plane.
    template <int INDEX>
    void write_plane(int y, int rows, bool direct, const Tile (&tiles)[CHANNELS]) {
        const bool apart = dst.in_pairs(), transposed = SPEC(TRANSPOSED);
        if (INDEX >= (apart ? dst.channels : dst.planes)) return;
        if (dst.subsampled() && on_chroma != is_chroma(INDEX)) return;

        const auto words =
            encode<INDEX>(shared.job.output, apart ? 1 : dst.channels_in(INDEX), tiles, pass,
                          has_bars, [&](int row, int column) {
                              return int2{left + tile_x() + (transposed ? row : column),
                                          y + tile_y() + (transposed ? column : row)};
                          });
        const int plane = apart ? 0 : INDEX, step = dst.step(INDEX),
                  pitch = shared.job.output.surface.pitch[plane];
        if (!transposed && !apart && direct) {
            // The masks change nothing, but prove the alignment.
            const Plane whole = {shared.job.output.surface.base[plane] & ~15ull, pitch & -16, 0, 0,
                                 step};
            if (has_tile()) {
                store_whole(whole, {(left + tile_x()) & -TILE, y + tile_y(), TILE, TILE}, words);
            }
            return;
        }
        const u64 start = shared.job.output.surface.base[plane] +
                          u32((transposed ? y : left) * step + (apart ? dst.offset(INDEX) : 0)) +
                          wide_product(transposed ? left : y, pitch);
        const Outlet outlet = {start,
                               pitch,
                               transposed ? rows : width,
                               transposed ? width : rows,
                               once(apart ? dst.bytes : step),
                               step};
        store_band(dst, outlet, has_tile(), transposed ? tile_y() : tile_x(),
                   transposed ? tile_x() : tile_y(), words, reinterpret_cast<u8*>(shared.columns));
    }

    const Format src = FORMAT(SRC), dst = FORMAT(DST);
    Shared& shared;
    const General& job;
    const Pass& pass;
    const Reading& reading;
    const bool on_chroma, has_bars;
    const int left, top, width, height;
};

// The loader puts its own number of blocks in place of the 1.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    cuda_video_scale(const __grid_constant__ Launch<General> launch) {
    __shared__ Shared shared;
    launch.fetch(shared.job);
    const Share share(shared.job.passes);
    if (share.exists) Block(shared, share).run();
}
