# Four doubles in one vector register, for the loops that gcc does not vectorise by itself.
# Cython takes `Lanes` for a double, so arithmetic passes through to C. Without GNU vectors, it is one.

cdef extern from *:
    """
    #if defined(__GNUC__)
        #define GYMLOOM_LANES 4
        typedef double gymloom_lanes __attribute__((vector_size(32), aligned(8), may_alias));
        typedef long long gymloom_mask __attribute__((vector_size(32)));
        #define gymloom_spread(x) ((gymloom_lanes){x, x, x, x})
        #define gymloom_choose(mask, x, y) \\
            ((gymloom_lanes)(((mask) & (gymloom_mask)(x)) | (~(mask) & (gymloom_mask)(y))))
        #define gymloom_if_less(a, b, x, y) gymloom_choose((gymloom_mask)((a) < (b)), x, y)
        #define gymloom_pairs(a, b) \\
            ((gymloom_lanes){a[0], b[0], a[2], b[2]} + (gymloom_lanes){a[1], b[1], a[3], b[3]})
        #define gymloom_store_sums(out, a, b, c, d) do { \\
            gymloom_lanes p = gymloom_pairs(a, b), q = gymloom_pairs(c, d); \\
            *(gymloom_lanes*)(out) = \\
                (gymloom_lanes){p[0], p[1], q[0], q[1]} + (gymloom_lanes){p[2], p[3], q[2], q[3]}; \\
        } while (0)
    #else
        #define GYMLOOM_LANES 1
        typedef double gymloom_lanes;
        #define gymloom_spread(x) (x)
        #define gymloom_if_less(a, b, x, y) ((a) < (b) ? (x) : (y))
        #define gymloom_store_sums(out, a, b, c, d) ((out)[0] = a, (out)[1] = b, (out)[2] = c, (out)[3] = d)
    #endif
    #define gymloom_load(address) (*(const gymloom_lanes*)(address))
    #define gymloom_store(address, value) (*(gymloom_lanes*)(address) = (value))
    """
    enum:
        LANES "GYMLOOM_LANES"
    ctypedef double Lanes "gymloom_lanes"

    Lanes load "gymloom_load"(const double* address) noexcept nogil
    void store "gymloom_store"(double* address, Lanes value) noexcept nogil
    Lanes spread "gymloom_spread"(double x) noexcept nogil
    # x where a < b, and y elsewhere.
    Lanes if_less "gymloom_if_less"(Lanes a, Lanes b, Lanes x, Lanes y) noexcept nogil
    # The sum of each vector's lanes, into out[0] to out[3].
    void store_sums "gymloom_store_sums"(double* out, Lanes a, Lanes b, Lanes c, Lanes d) noexcept nogil
