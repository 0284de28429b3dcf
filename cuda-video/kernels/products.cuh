// One step of a warp down a plane of bytes: 16 rows are loaded, multiplied across, and added to the
// bands that they reach.
#pragma once

#include "mma.cuh"
#include "tables.cuh"

// The rows of a step, and the outputs on a side of a band.
constexpr int STEP = 16, BAND = 16;
// The groups across that one multiplication takes.
constexpr int WINDOW = 4;
// What one unit of a product across comes to once it has been multiplied down.
constexpr float SUM_UNIT = DOWN_GAIN * 0x1p-40f;

// Keeps the products across positive under negative lobes. They have at most 27 bits with it.
__forceinline__ int headroom() { return SPEC(LOBES) > 1 ? 1 << 25 : 0; }

// A lane's group in two rows of a step, of a plane with at most MOST channels.
template <int MOST>
struct Reader {
    u64 address;
    int pitch, channels;
    int rows_left, groups_left, bytes_left;
    u32 words[2][4 * MOST] = {};

    // What is not there to be read keeps its old bytes, which get no weight.
    void load(int window) {
        UNROLL for (int i = 0; i < 2; i++) {
            const bool wanted = rows_left >= 2 * i && window < groups_left;
            const u64 start = address + u32(window * 16 * channels) + wide_product(2 * i, pitch);
            load_four_if(wanted, start, words[i]);
            if (channels == 2) {
                load_four_if(wanted && window * 32 + 16 < bytes_left, start + 16,
                             words[i] + 4 * (MOST - 1));
            }
        }
    }

    void step_down() { address += wide_product(STEP, pitch), rows_left -= STEP; }

    // Four samples of one channel.
    u32 word(int row, int channel, int k) const {
        return channels == 1 ? words[row][k]
                             : __byte_perm(words[row][MOST * k], words[row][MOST * k + MOST - 1],
                                           channel ? 0x7531 : 0x6420);
    }
};

struct AcrossWeights {
    uint4 parts[4];

    AcrossWeights(u8* first, int pitch) {
        UNROLL for (int i = 0; i < 4; i++) parts[i] = at<uint4>(first + i * pitch);
    }
};

// A step's products as two halves each, whose sum lacks only their lowest five bits.
struct Halves {
    uint4 larger, smaller;
};

template <int MOST>
class Products {
public:
    Products() {
        UNROLL for (int i = 0; i < MOST * 8; i++) sums[i / 8][i / 4 % 2][i % 4] = headroom();
    }

    void add(const AcrossWeights& weights, const Reader<MOST>& reader) {
        UNROLL for (int c = 0; c < MOST; c++) {
            if (c >= reader.channels) break;
            UNROLL for (int i = 0; i < 2; i++) {
                int high[4] = {};
                UNROLL for (int half = 0; half < 2; half++) {
                    const uint2 samples = {reader.word(i, c, 2 * half),
                                           reader.word(i, c, 2 * half + 1)};
                    multiply_bytes<true>(high, weights.parts[2 + half], samples);
                    multiply_bytes<false>(sums[c][i], weights.parts[half], samples);
                }
                UNROLL for (int k = 0; k < 4; k++) sums[c][i][k] += high[k] * 256;
            }
        }
    }

    // Up to 11 bits, a whole number is its own half-precision form, in units of 2^-24.
    Halves split(int channel) const {
        auto joined = [&](u32 bytes) {
            auto two = [&](int i, int k) {
                return __byte_perm(sums[channel][i][k], sums[channel][i][k + 1], bytes);
            };
            return uint4{two(0, 0), two(0, 2), two(1, 0), two(1, 2)};
        };
        auto top = [](u32 word) { return word >> 5 & 0x07FF07FF; };
        const uint4 low = joined(0x5410);
        return {joined(0x7632), {top(low.x), top(low.y), top(low.z), top(low.w)}};
    }

private:
    // [channel][i][2c + r] is column c of the lane's pair, in row 2i + r of its group.
    int sums[MOST][2][4];
};

template <int MOST>
class Band {
public:
    // [channel][i][2r + j] is row r and column 2j + i of the lane's part, as it is to be stored.
    float sums[MOST][2][4];

    // The lane's pair of rows has its weights at `first` and reaches those inputs. `group` is the
    // lane's in the first step.
    void start(u8* first, Span reached, int group) {
        weights = first;
        own_group = group - (reached.first >> DOWN);
        groups = (reached.last >> DOWN) - (reached.first >> DOWN) + 1;
        UNROLL for (int i = 0; i < MOST * 8; i++) {
            sums[i / 8][i / 4 % 2][i % 4] = -headroom() * SUM_UNIT;
        }
    }

    void add(const Table& table, int channels, const Halves (&halves)[MOST]) {
        const u32 group = own_group;
        own_group += STEP >> DOWN;
        if (!__ballot_sync(ALL_LANES, group < groups)) return;
        u8* const part = weights + min(group, u32(table.groups)) * table.group_pitch;
        const uint4 larger = at<uint4>(part), smaller = at<uint4>(part + table.part_pitch);
        const uint4 shifted = {shifted_halves(larger.x), shifted_halves(larger.y),
                               shifted_halves(larger.z), shifted_halves(larger.w)};
        UNROLL for (int c = 0; c < MOST; c++) {
            if (c >= channels) break;
            multiply(sums[c], larger, halves[c].larger);
            multiply(sums[c], smaller, halves[c].larger);
            multiply(sums[c], shifted, halves[c].smaller);
        }
    }

private:
    // Swapping the factors turns the result on its side.
    static void multiply(float (&sums)[2][4], uint4 weights, uint4 products) {
        if (SPEC(TRANSPOSED)) {
            multiply_halves(sums[0], products, {weights.x, weights.y});
            multiply_halves(sums[1], products, {weights.z, weights.w});
        } else {
            multiply_halves(sums[0], weights, {products.x, products.z});
            multiply_halves(sums[1], weights, {products.y, products.w});
        }
    }

    u8* weights;
    u32 own_group, groups;
};
