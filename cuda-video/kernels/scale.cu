// Converts between frames of any two sizes, with any filter, geometry and change of colour.
//
// A block makes some bands, one below the other, on one grid of the destination. It resamples each
// source channel that they need into a tile of each thread's registers, and its warps do not wait
// for one another meanwhile. Until the stores, across and down are the source's axes.
// src/convert/abi.rs has the same structs.

#include "light.cuh"
#include "stage.cuh"
#include "write.cuh"

// The most rows of a block.
constexpr int TALLEST = THREADS;
// For subsampled chroma, the alpha of each sample's first pixel is resampled as a fifth channel.
constexpr int THINNED_ALPHA = CHANNELS;

struct Extent {
    int first, count;

    bool holds(int from, int length) const {
        return (from >= first) & (from + length <= first + count);
    }
    bool meets(int from, int length) const {
        return (from < first + count) & (first < from + length);
    }
};

// The work on one grid of the destination.
struct alignas(16) Pass {
    Extent picture_across, picture_down;  // the rest is bars
    int width, height;
    int block_width, block_height;
    u32 blocks_across, blocks;
    int kept[2],
        kept_taps[2];  // where the weights from each grid are, and how many for each column
    int direct;        // whether threads can store their own tiles, where those are whole
    Crew crew;
    int layer_count;
    int grids;        // a bit for each of the source's that it reads: luma, and subsampled chroma
    Axis axes[2][2];  // from each grid; across, and down
    Layer layers[CHANNELS + 1];
    Feed feeds[CHANNELS + 1];
};

struct alignas(16) Job {
    Surface dst;
    Layer alphas[2];  // on each grid, if alpha weights colour and has a plane of its own
    Matrix matrix;
    float padding[CHANNELS];
    float gains[CHANNELS], offsets[CHANNELS];  // of a tensor, once it is clamped
    Recolouring recolouring;
    Pass passes[2];  // luma, and chroma if it is subsampled
};

struct Scaling {
    Job job;   // the only one, unless `jobs` is set
    u64 jobs;  // an array, indexed by blockIdx.z
};

// What comes in twos is for the source's two grids.
struct Shared {
    Columns columns[WARPS];
    Job job;
    ColumnTaps across[2];
    Taps down[2][TALLEST];
    alignas(16) Span reached[2];  // by the columns
    alignas(16) float weights[KEPT_WEIGHTS];
};

class Block {
public:
    Block(Shared& shared, bool on_chroma, u32 index)
        : shared(shared),
          job(shared.job),
          pass(job.passes[on_chroma]),
          on_chroma(on_chroma),
          left(index % pass.blocks_across * pass.block_width),
          top(index / pass.blocks_across * pass.block_height),
          width(min(pass.block_width, pass.width - left)) {}

    void run() {
        find_taps();
        __syncthreads();
        const int height = min(pass.block_height, pass.height - top);
        const bool has_bars =
            !(pass.picture_across.holds(left, width) & pass.picture_down.holds(top, height));
        const bool direct = pass.direct & ((width | height) % TILE == 0);
        NO_UNROLL for (int band = 0; band < height; band += ROWS) {
            const int y = top + band, rows = min(ROWS, height - band);
            bool shown = tile_y() < rows;
            if (direct & !shown) break;
            if (has_bars) {
                shown &= pass.picture_across.meets(left, width) &
                         pass.picture_down.meets(y + tile_y(), TILE);
            }
            Tile tiles[CHANNELS] = {}, chroma_sums = {};
            NO_UNROLL for (int layer = shown ? pass.layer_count : 0; layer-- > 0;) {
                resample(pass.layers[layer], band, tiles, chroma_sums);
            }
            finish(tiles, chroma_sums);
            write_plane<0>(y, rows, has_bars, direct, tiles);
            write_plane<1>(y, rows, has_bars, direct, tiles);
            write_plane<2>(y, rows, has_bars, direct, tiles);
            write_plane<3>(y, rows, has_bars, direct, tiles);
        }
    }

private:
    // The corner of the thread's tile in a band.
    static int tile_x() { return threadIdx.x * TILE; }
    static int tile_y() { return threadIdx.y * TILE; }
    bool has_tile() const { return tile_x() < width; }

    // Each thread takes one column and one row.
    void find_taps() {
        const int thread = threadIdx.y * WARP + threadIdx.x;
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
            NO_UNROLL for (int tap = 0; tap < pass.kept_taps[grid]; tap++) {
                shared.weights[pass.kept[grid] + tap * pass.block_width + thread] =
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
                const Feed feed = pass.feeds[tile];
                const Crew crew = pass.crew;
                Tile& sums = tile == THINNED_ALPHA ? chroma_sums : tiles[tile % CHANNELS];
                if (int(crew.x()) < width) {
                    filter_across(feed, start >> size, end - begin <= span, pass.axes[feed.grid][0],
                                  shared.across[feed.grid], shared.weights, pass.block_width, crew,
                                  columns, sums);
                }
                if (start + span >= end) crew.gather(sums);
            }
            start += span;
        }
        while (start < end);
    }

    // Undoes the weighting by alpha, and changes primaries and transfer.
    void finish(Tile (&tiles)[CHANNELS], const Tile& chroma_sums) const {
        const int alpha = SPEC(WEIGHTING_ALPHA);  // the first channel, the last, or -1
        if (alpha >= 0) {
            UNROLL for (int i = 0; i < TILE * TILE; i++) {
                const float scale =
                    reciprocal((alpha == 0 ? tiles[0][i] : tiles[3][i]) + LEAST_ALPHA);
                const float chroma_scale = !src.subsampled() ? scale
                                           : SPEC(TILES) >> THINNED_ALPHA
                                               ? reciprocal(chroma_sums[i] + LEAST_ALPHA)
                                               : 1;
                UNROLL for (int c = 0; c < CHANNELS; c++) {
                    tiles[c][i] *= is_chroma(c) ? chroma_scale : c == alpha ? 1 : scale;
                }
            }
        }
        if (SPEC(SRC_TRANSFERS)) recolour(job.recolouring, src.channels, tiles);
    }

    // A bit for each sample of the tile that lies outside the picture.
    u32 bars(int y) const {
        u32 bits = 0;
        UNROLL for (int i = 0; i < TILE; i++) {
            if (!pass.picture_across.holds(left + tile_x() + i, 1)) bits |= 0x1111 << i;
            if (!pass.picture_down.holds(y + tile_y() + i, 1)) bits |= 0xF << TILE * i;
        }
        return bits;
    }

    // Each channel of a format in pairs is written as if it were a plane.
    template <int INDEX>
    void write_plane(int y, int rows, bool has_bars, bool direct, const Tile (&tiles)[CHANNELS]) {
        const bool apart = dst.in_pairs(), transposed = SPEC(TRANSPOSED);
        if (INDEX >= (apart ? dst.channels : dst.planes)) return;
        if (dst.subsampled() && on_chroma != is_chroma(INDEX)) return;

        constexpr int MOST = most_channels_in(INDEX);

        Tile values[MOST];
        UNROLL for (int c = 0; c < MOST; c++) {
            values[c] = apply_matrix(job.matrix, INDEX + c, tiles);
        }
        if (SPEC(NORMALISED)) {
            UNROLL for (int i = 0; i < MOST * TILE * TILE; i++) {
                values[i % MOST][i / MOST] = __saturatef(values[i % MOST][i / MOST]);
            }
        }
        if (has_bars) {
            const u32 bits = bars(y);
            UNROLL for (int i = 0; i < MOST * TILE * TILE; i++) {
                if (bits >> i / MOST & 1) {
                    values[i % MOST][i / MOST] = job.padding[INDEX + i % MOST];
                }
            }
        }
        int codes[MOST][TILE][TILE];
        UNROLL for (int c = 0; c < MOST; c++) {
            Tile tile;
            UNROLL for (int i = 0; i < TILE * TILE; i++) {
                tile[i] = transposed ? values[c].at[i % TILE][i / TILE] : values[c][i];
                if (INDEX + c < 3 && SPEC(NORMALISED)) {
                    tile[i] = fmaf(tile[i], job.gains[INDEX + c], job.offsets[INDEX + c]);
                }
            }
            round_to_codes(dst, tile, codes[c]);
        }
        const Words<MOST> words = pack(dst, apart ? 1 : dst.channels_in(INDEX), codes);

        const int plane = apart ? 0 : INDEX, step = dst.step(INDEX), pitch = job.dst.pitch[plane];
        if (!transposed && !apart && direct) {
            // The masks change nothing, but prove the alignment.
            const Plane whole = {job.dst.base[plane] & ~15ull, pitch & -16, 0, 0, step};
            if (has_tile()) {
                store_whole(whole, {(left + tile_x()) & -TILE, y + tile_y(), TILE, TILE}, words);
            }
            return;
        }
        const u64 start = job.dst.base[plane] +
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
    const Job& job;
    const Pass& pass;
    const bool on_chroma;
    const int left, top, width;
};

// The host sets the number of blocks for each multiprocessor, and so the registers.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    cuda_video_scale(const __grid_constant__ Scaling scaling) {
    __shared__ Shared shared;
    constexpr u32 PARTS = sizeof(Job) / sizeof(uint4);
    static_assert(PARTS <= THREADS);
    const u32 thread = threadIdx.y * WARP + threadIdx.x;
    if (thread < PARTS) {
        uint4 part = reinterpret_cast<const uint4*>(once_wide(u64(&scaling.job)))[thread];
        if (scaling.jobs) {
            part = load<uint4>(scaling.jobs + (blockIdx.z * PARTS + thread) * u32(sizeof part));
        }
        reinterpret_cast<uint4*>(&shared.job)[thread] = part;
    }
    __syncthreads();

    // Chroma's blocks have more to do, so they go first.
    const u32 chroma_blocks = FORMAT(DST).subsampled() ? shared.job.passes[1].blocks : 0;
    const bool on_chroma = blockIdx.x < chroma_blocks;
    const u32 index = blockIdx.x - (on_chroma ? 0 : chroma_blocks);
    if (index < shared.job.passes[on_chroma].blocks) Block(shared, on_chroma, index).run();
}
