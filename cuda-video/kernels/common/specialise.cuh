// What a kernel leaves until its PTX is loaded, when the host knows the formats and the filter. The
// specialiser in src/program/ then works out all that depends only on `choices`, drops the code
// that they rule out, and unrolls the loops that ask for it. On the emulator, all this is plain
// C++.
//
// A kernel names its struct `Choices` before it includes this.
#pragma once

#include "../abi.h"

#ifdef __CUDACC__

extern "C" {
__constant__ Choices choices;
}

// `for (int i : unrolled(count))` counts from zero, and the specialiser makes a copy of the body
// for each. Only choices and the counters of such loops may decide when it ends.
class unrolled {
public:
    explicit unrolled(int count) : count(count) { asm volatile("spec.begin;"); }
    ~unrolled() { asm volatile("spec.end;"); }

    struct Counter {
        int operator*() const {
            int index;
            asm volatile("spec.index %0;" : "=r"(index));
            return index;
        }
        void operator++() { asm volatile("spec.next;"); }
        bool operator!=(int count) const { return **this < count; }
    };
    Counter begin() const { return {}; }
    int end() const { return count; }

private:
    int count;
};

// N registers, whose indices only choices and `unrolled` counters may decide. A plain array would
// be kept in memory, as NVRTC does not know them. Registers that are never used cost nothing.
template <class T, int N>
class RegisterFile {
public:
    RegisterFile() { asm volatile("spec.allocate %0, %1;" : "=r"(first) : "n"(N)); }
    RegisterFile(const RegisterFile&) = delete;

    class Element {
    public:
        explicit Element(int index) : index(index) {}

        operator T() const {
            Bits bits;
            if constexpr (sizeof(T) == 4)
                asm volatile("spec.get %0, %1;" : "=r"(bits) : "r"(index));
            else asm volatile("spec.get %0, %1;" : "=l"(bits) : "r"(index));
            return reinterpret_cast<T&>(bits);
        }
        void operator=(T value) const {
            const Bits bits = reinterpret_cast<Bits&>(value);
            if constexpr (sizeof(T) == 4) asm volatile("spec.set %0, %1;" ::"r"(bits), "r"(index));
            else asm volatile("spec.set %0, %1;" ::"l"(bits), "r"(index));
        }
        void operator=(const Element& other) const { *this = T(other); }
        void operator+=(T value) const { *this = T(*this) + value; }
        void operator*=(T value) const { *this = T(*this) * value; }

    private:
        static u32 bits_of(char (*)[4]);
        static u64 bits_of(char (*)[8]);
        using Bits = decltype(bits_of(static_cast<char (*)[sizeof(T)]>(nullptr)));
        int index;
    };

    Element at(int index) const { return Element(first + index); }

private:
    int first;
};

#else

#define choices (*cuda_emu::constants<Choices>())

class unrolled {
public:
    explicit unrolled(int count) : count(count) {}

    struct Counter {
        int index;

        int operator*() const { return index; }
        void operator++() { index++; }
        bool operator!=(int count) const { return index < count; }
    };
    Counter begin() const { return {0}; }
    int end() const { return count; }

private:
    int count;
};

template <class T, int N>
class RegisterFile {
public:
    T& at(int index) const { return values[index]; }

private:
    mutable T values[N];
};

#endif

// An array of registers with these sizes, as `Registers<float, 2, 3> a; a(1, 2) = 0;`.
template <class T, int... SIZES>
class Registers : RegisterFile<T, (SIZES * ...)> {
public:
    template <class... Index>
    decltype(auto) operator()(Index... indices) const {
        int flat = 0;
        ((flat = flat * SIZES + indices), ...);
        return this->at(flat);
    }
};
