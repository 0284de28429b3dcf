// Scales planes of bytes to bytes on the tensor cores: a filter is a product with a banded matrix
// of weights.
//
// A warp makes 16 columns and 32 rows at a time, in two bands of 16. It takes the source's rows 16
// at a time, straight from global memory. It multiplies them across in whole numbers, and the
// products come out in the lanes that need them to multiply down. So only weights go through shared
// memory, and once those are ready no warp waits for another.

#include "image.cuh"
#include "products.cuh"

constexpr int BANDS = 2;

struct alignas(16) Bytes {
    Surface src;
    Table tables[2][2][2];  // for each pass and grid; across, and down
    int paired_bytes;       // in a row of the plane that has two channels
};

struct Shared {
    Tables tables;
    Job<Bytes> job;
};

// A tile whose last two rows lie `across` and `down` from its first two, at (x, y).
template <int MOST>
__forceinline__ void store_bands(const Plane& plane, int x, int y, int across, int down,
                                 const Words<MOST>& words) {
    const u64 corner = plane.at(x, y);
    auto start = [&](int row) {
        return corner + u32(row / 2 * across * plane.step) +
               wide_product(row / 2 * down + row % 2, plane.pitch);
    };
    auto columns = [&](int row) {
        return y + row / 2 * down + row % 2 < plane.height ? plane.width - x - row / 2 * across : 0;
    };
    UNROLL for (int row = 0; row < TILE; row++) {
        if (columns(row) < TILE) continue;
        UNROLL for (int i = 0; i < words.ACROSS; i++) {
            if (i >= plane.step) break;
            store(start(row) + 4 * i, words.at[row][i]);
        }
    }
    if (plane.width % TILE == 0) return;
    NO_UNROLL for (int row = 0; row < TILE; row++) {
        NO_UNROLL for (int byte = 0; columns(row) < TILE && byte < columns(row) * plane.step;
                       byte++) {
            u32 word = 0;
            UNROLL for (int i = 0; i < words.ACROSS; i++) {
                if (i >= plane.step) break;
                UNROLL for (int r = 0; r < TILE; r++) {
                    word = byte / 4 * TILE + row == i * TILE + r ? words.at[r][i] : word;
                }
            }
            store(start(row) + byte, u8(word >> byte % 4 * 8));
        }
    }
}

template <bool ON_CHROMA>
class Block {
public:
    Block(Shared& shared, const Share& share)
        : tables(shared.tables),
          output(shared.job.output),
          own(shared.job.own),
          pass(shared.job.passes[ON_CHROMA]),
          share(share) {}

    __forceinline__ void run() {
        prefetch(0, 0);
        int y = 0, next_strip, next_y;
        NO_UNROLL for (strip = 0; y < share.height; strip = next_strip, y = next_y) {
            next_strip = strip + WARPS * BAND, next_y = y;
            if (next_strip >= share.width) next_strip = 0, next_y += BANDS * BAND;
            prefetch(next_strip, next_y);
            if (x() >= share.width) continue;
            Tile tiles[CHANNELS] = {};
            if (!share.has_bars || (pass.picture_across.meets(share.left + x(), BAND) &
                                    pass.picture_down.meets(share.top + y, BANDS * BAND))) {
                resample<0>(y, tiles), resample<1>(y, tiles), resample<2>(y, tiles),
                    resample<3>(y, tiles);
            }
            write_plane<0>(y, tiles), write_plane<1>(y, tiles), write_plane<2>(y, tiles),
                write_plane<3>(y, tiles);
        }
    }

private:
    // The warp's first column in the block, and the lane's place as mma.cuh names it.
    int x() const { return strip + threadIdx.y * BAND; }
    static int g() { return threadIdx.x / 4; }
    static int t() { return threadIdx.x % 4; }

    bool needs(int plane) const {
        const int channels = ON_CHROMA ? SPEC(CHROMA_CHANNELS) : SPEC(LUMA_CHANNELS);
        return once(plane < src.planes ? channels >> plane & ((1 << src.channels_in(plane)) - 1)
                                       : 0);
    }
    int grid_of(int plane) const { return is_chroma(plane) && src.subsampled(); }

    // The block's pair that has this column or row, or its last.
    int pair_across(int column) const { return min(column, share.width - 1) >> 1; }
    int pair_down(int row) const { return min(row, share.height - 1) >> 1; }
    Span across(int grid, int column) const { return tables.reached[grid][pair_across(column)]; }
    Span down(int grid, int row) const { return tables.reached[grid][WIDEST / 2 + pair_down(row)]; }
    static Span joined(Span a, Span b) { return {min(a.first, b.first), max(a.last, b.last)}; }

    // Has the source of the block's next tiles ready in L2.
    void prefetch(int strip, int y) const {
        constexpr int LINE = 128;
        const u32 thread = thread_in_block();
        if (y >= share.height) return;
        UNROLL for (int plane = 0; plane < CHANNELS; plane++) {
            if (!needs(plane)) continue;
            const int grid = grid_of(plane), step = src.step(plane);
            const Span rows = joined(down(grid, y), down(grid, y + BANDS * BAND - 1));
            const Span columns =
                joined(across(grid, strip), across(grid, strip + WARPS * BAND - 1));
            const int first = (columns.first * step & -LINE) + thread % 2 * LINE;
            NO_UNROLL for (int byte = first; byte <= columns.last * step; byte += 2 * LINE) {
                NO_UNROLL for (int row = rows.first + thread / 2; row <= rows.last;
                               row += THREADS / 2) {
                    prefetch_to_l2(true, own.src.base[plane] + u32(byte) +
                                             wide_product(row, own.src.pitch[plane]));
                }
            }
        }
    }

    template <int PLANE>
    __forceinline__ void resample(int y, Tile (&tiles)[CHANNELS]) const {
        if (!needs(PLANE)) return;
        constexpr int MOST = PLANE == 1 ? 2 : 1;
        const int grid = grid_of(PLANE), channels = MOST == 1 ? 1 : once(src.channels_in(PLANE));
        const Table across_table = own.tables[ON_CHROMA][grid][0],
                    down_table = own.tables[ON_CHROMA][grid][1];
        const Span columns = joined(across(grid, x()), across(grid, x() + BAND - 1));
        const Span rows = joined(down(grid, y), down(grid, y + BANDS * BAND - 1));

        // The lane's first group across, and its first row.
        const int group = (columns.first >> ACROSS) + t(),
                  row = (rows.first & -4) + g() / 2 * 4 + g() % 2;
        const int groups = (columns.last >> ACROSS) - (columns.first >> ACROSS) + 1,
                  pitch = own.src.pitch[PLANE];
        const int byte = group * 16 * channels;
        Reader<MOST> reader = {own.src.base[PLANE] + u32(byte) + wide_product(row, pitch),
                               pitch,
                               channels,
                               rows.last - row,
                               groups - t(),
                               own.paired_bytes - byte};
        auto weights_of = [&, own_group = group - (across(grid, x() + 2 * g()).first >> ACROSS)](
                              int window) {
            return AcrossWeights(
                tables.bytes + across_table.place(pair_across(x() + 2 * g()), own_group + window),
                across_table.part_pitch);
        };

        Band<MOST> bands[BANDS];
        UNROLL for (int band = 0; band < BANDS; band++) {
            const int own_row = y + band * BAND + 2 * g();
            bands[band].start(tables.bytes + down_table.place(pair_down(own_row), 0),
                              down(grid, own_row), (rows.first >> DOWN) + t());
        }
        auto for_each_step = [&](auto multiply_across) {
            int left = rows.last - (rows.first & -4);
            NO_UNROLL do {
                Products<MOST> products;
                multiply_across(products);
                Halves halves[MOST];
                UNROLL for (int c = 0; c < MOST; c++) halves[c] = products.split(c);
                UNROLL for (auto& band : bands) band.add(down_table, channels, halves);
            } while ((left -= STEP) >= 0);
        };
        reader.load(0);
        if (groups <= WINDOW) {
            const AcrossWeights weights = weights_of(0);
            for_each_step([&](Products<MOST>& products) {
                products.add(weights, reader);
                reader.step_down(), reader.load(0);
            });
        } else {
            for_each_step([&](Products<MOST>& products) {
                int window = 0;
                NO_UNROLL do {
                    products.add(weights_of(window), reader);
                    window += WINDOW;
                    if (window >= groups) window = 0, reader.step_down();
                    reader.load(window);
                } while (window);
            });
        }

        const float* const gains =
            &tables.column_gains[grid][x() + (SPEC(TRANSPOSED) ? 2 * g() : 4 * t())];
        UNROLL for (int i = 0; i < MOST * TILE * TILE; i++) {
            const int c = i / 16, row = i / TILE % TILE, column = i % TILE;
            const float value = bands[row / 2].sums[c][column % 2][row % 2 * 2 + column / 2] *
                                (SPEC(TRANSPOSED) ? gains[row % 2] : gains[column]);
            if (c < channels) tiles[PLANE + c].at[row][column] = value;
        }
    }

    // A tile's first two rows are in one band, and the others in the next.
    template <int INDEX>
    __forceinline__ void write_plane(int y, const Tile (&tiles)[CHANNELS]) const {
        if (INDEX >= dst.planes || (dst.subsampled() && ON_CHROMA != is_chroma(INDEX))) return;
        if constexpr (!ON_CHROMA || is_chroma(INDEX)) {
            const bool transposed = SPEC(TRANSPOSED);
            auto place = [&](int row, int column) {
                const int along = 4 * t() + column, between = 2 * g() + row % 2;
                return int2{share.left + x() + (transposed ? between : along),
                            share.top + y + row / 2 * BAND + (transposed ? along : between)};
            };
            const auto words =
                encode<INDEX>(output, dst.channels_in(INDEX), tiles, pass, share.has_bars, place);
            const int right = share.left + share.width, bottom = share.top + share.height;
            // The masks change nothing, but prove the alignment.
            const Plane plane = {output.surface.base[INDEX] & ~15ull,
                                 output.surface.pitch[INDEX] & -16, transposed ? bottom : right,
                                 transposed ? right : bottom, dst.step(INDEX)};
            const int2 corner = place(0, 0);
            store_bands(plane, (transposed ? corner.y : corner.x) & -TILE,
                        transposed ? corner.x : corner.y, transposed ? BAND : 0,
                        transposed ? 0 : BAND, words);
        }
    }

    const Format src = FORMAT(SRC), dst = FORMAT(DST);
    Tables& tables;
    const Output& output;
    const Bytes& own;
    const Pass& pass;
    const Share share;
    int strip;  // the first of the columns that the warps are making
};

// The loader puts its own number of blocks in place of the 1.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    cuda_video_scale_bytes(const __grid_constant__ Launch<Bytes> launch) {
    __shared__ Shared shared;
    shared.tables.clear();
    launch.fetch(shared.job);
    const Share share(shared.job.passes);
    if (!share.exists) return;

    const Pass& pass = shared.job.passes[share.on_chroma];
    NO_UNROLL for (int grid = 0; grid < 2; grid++) {
        if (!(pass.grids >> grid & 1)) continue;
        NO_UNROLL for (int i = thread_in_block(); i < WIDEST + pass.block_height; i += THREADS) {
            const bool is_row = i >= WIDEST;
            const int index = i - is_row * WIDEST;
            if (index >= pass.block_width && !is_row) continue;
            shared.tables.enter(grid, is_row, index, pass.axes[grid][is_row],
                                (is_row ? share.top : share.left) + index,
                                shared.job.own.tables[share.on_chroma][grid][is_row],
                                CODE / SUM_UNIT);
        }
    }
    __syncthreads();
    if (SPEC(DST_SUB_X) && share.on_chroma) Block<true>(shared, share).run();
    else Block<false>(shared, share).run();
}
