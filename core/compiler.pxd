# Function attributes and processor hints, which Cython has no words for.
# Each typedef is a return type: `cdef cloned_void kernel(...) noexcept nogil`.

cdef extern from *:
    """
    #if defined(__GNUC__) && defined(__x86_64__) && !defined(GYMLOOM_PORTABLE)
        #define GYMLOOM_AVX2 1
        #define gymloom_avx2_void __attribute__((target("avx2"), flatten)) void
        #define gymloom_has_avx2() __builtin_cpu_supports("avx2")
    #else
        #define gymloom_avx2_void void
        #define gymloom_has_avx2() 0
    #endif

    #if defined(GYMLOOM_AVX2) && defined(__GLIBC__) && !defined(__clang__)
        #define gymloom_cloned_void __attribute__((target_clones("avx2", "default"), flatten)) void
    #else
        #define gymloom_cloned_void void
    #endif

    #if defined(__GNUC__)
        #define gymloom_flat_void __attribute__((flatten)) void
        #define gymloom_outlined_void __attribute__((noinline)) void
        #define gymloom_rarely(x) __builtin_expect(!!(x), 0)
        #define gymloom_prefetch(address) __builtin_prefetch(address)
    #else
        #define gymloom_flat_void void
        #define gymloom_outlined_void void
        #define gymloom_rarely(x) (x)
        #define gymloom_prefetch(address) ((void)0)
    #endif
    """
    # Everything that it calls is inlined, so constant arguments specialise the callees.
    ctypedef void flat_void "gymloom_flat_void"
    # Flat, and built twice: the loader picks the AVX2 build where the processor has it.
    ctypedef void cloned_void "gymloom_cloned_void"
    # Flat, and built for AVX2 alone: call it only if has_avx2().
    ctypedef void avx2_void "gymloom_avx2_void"
    # Never inlined, even into a flat function.
    ctypedef void outlined_void "gymloom_outlined_void"

    bint has_avx2 "gymloom_has_avx2"() noexcept nogil
    bint rarely "gymloom_rarely"(bint condition) noexcept nogil
    void prefetch "gymloom_prefetch"(const void* address) noexcept nogil
