/* What every file in kernels/ is compiled with. The build defines TYPE_f16, TYPE_i8 or the like.
 * `element` is how that type is stored, and `real` is what a float kernel computes in. */
#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#if defined(TYPE_f64)
typedef double element, real;
#elif defined(TYPE_f32)
typedef float element, real;
#elif defined(TYPE_f16)
typedef _Float16 element;
typedef float real;
#elif defined(TYPE_bf16)
typedef uint16_t element;
typedef float real;
#elif defined(TYPE_i8)
typedef int8_t element;
enum { LOWEST = INT8_MIN, HIGHEST = INT8_MAX };
#elif defined(TYPE_u8)
typedef uint8_t element;
enum { LOWEST = 0, HIGHEST = UINT8_MAX };
#endif

#if defined(TYPE_bf16)
typedef union {
    float value;
    uint32_t bits;
} float_bits;

static inline real load(element stored) { return (float_bits){.bits = (uint32_t)stored << 16}.value; }

static inline element store(real value) {
    uint32_t bits = (float_bits){.value = value}.bits;
    return isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}
#else
#define load(stored) ((real)(stored))
#define store(value) ((element)(real)(value))
#endif
