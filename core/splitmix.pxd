# The kernels' random generator: SplitMix64 (Steele, Lea and Flood, 2014).
# Its n-th word is a function of n alone, so words can be made in bulk and a run can resume anywhere.

from libc.math cimport cos, log, pi, pow, sqrt
from libc.stdint cimport uint32_t, uint64_t


cdef inline uint64_t scramble(uint64_t z) noexcept nogil:
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline uint64_t word_at(uint64_t key, uint64_t position) noexcept nogil:
    return scramble(key + position * 0x9E3779B97F4A7C15ULL)


cdef inline uint64_t next_word(uint64_t* rng) noexcept nogil:
    rng[0] += 0x9E3779B97F4A7C15ULL
    return scramble(rng[0])


cdef inline Py_ssize_t scale_bits(uint32_t bits, Py_ssize_t n) noexcept nogil:
    """Map 32 random bits onto range(n), for n up to 2**32."""
    return <Py_ssize_t>((<uint64_t>bits * <uint64_t>n) >> 32)


cdef inline Py_ssize_t next_below(uint64_t* rng, Py_ssize_t n) noexcept nogil:
    return scale_bits(next_word(rng) >> 32, n)


cdef inline double next_uniform(uint64_t* rng) noexcept nogil:
    """Uniform on [0, 1)."""
    return <long long>(next_word(rng) >> 11) * (1.0 / 9007199254740992.0)


cdef inline double next_normal(uint64_t* rng) noexcept nogil:
    cdef double radius = sqrt(-2 * log(1 - next_uniform(rng)))
    return radius * cos(2 * pi * next_uniform(rng))
