/* What the kernels need on all three architectures. Only macros, so that all code has a kernel's line. */
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdint.h>

#define BITS(f) (((union { float value; uint32_t bits; }){.value = (f)}).bits)
#define FROM_BITS(b) (((union { float value; uint32_t bits; }){.bits = (b)}).value)

#ifdef __arm__
typedef __fp16 half;
#else
typedef _Float16 half;
#endif

#ifdef __x86_64__
#ifdef __AVX2__
#include <immintrin.h>
#else
#include <emmintrin.h>
#endif
typedef __m128 vec;
#define VLOAD _mm_loadu_ps
#define VSTORE _mm_storeu_ps
#define VSET _mm_set1_ps
#define VADD _mm_add_ps
#define VSUB _mm_sub_ps
#define VMUL _mm_mul_ps
#define VMIN _mm_min_ps
#define VMAX _mm_max_ps
#define GET_MODE() _mm_getcsr()
#define SET_MODE(mode) _mm_setcsr(mode)
#define FLUSH_RESULTS 0x8000
#define FLUSH_OPERANDS 0x40
#else
#include <arm_neon.h>
typedef float32x4_t vec;
#define VLOAD vld1q_f32
#define VSTORE vst1q_f32
#define VSET vdupq_n_f32
#define VADD vaddq_f32
#define VSUB vsubq_f32
#define VMUL vmulq_f32
#define VMIN vminq_f32
#define VMAX vmaxq_f32
#ifdef __aarch64__
#define GET_MODE() __builtin_aarch64_get_fpcr()
#define SET_MODE(mode) __builtin_aarch64_set_fpcr(mode)
#else
#define GET_MODE() __builtin_arm_get_fpscr()
#define SET_MODE(mode) __builtin_arm_set_fpscr(mode)
#endif
#define FLUSH_RESULTS (1 << 24)
#define FLUSH_OPERANDS (1 << 24)
#endif

/* The volatiles keep the product between the two changes of mode. */
#define MULTIPLY_IN_MODE(flag, a, b) ({ \
    volatile float operand = (a); \
    unsigned saved = GET_MODE(); \
    SET_MODE(saved | (flag)); \
    volatile float product = operand * (b); \
    SET_MODE(saved); \
    product; \
})
