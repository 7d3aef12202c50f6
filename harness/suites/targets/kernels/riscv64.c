/* RISC-V's vector extension, version 1.0. */

#include <riscv_vector.h>

#include "kernels.h"

/* The hardware may split the last two vectors' elements evenly, so the loops ask for at most one. */
static size_t next_f32s(size_t left) { return at_most(left, __riscv_vsetvlmax_e32m1()); }

float dot_f32(const float *a, const float *b, size_t count) {
    size_t lanes = __riscv_vsetvlmax_e32m1();
    vfloat32m1_t zeros = __riscv_vfmv_v_f_f32m1(0, lanes), sums = zeros;
    for (size_t i = 0; i < count; i += lanes) {
        size_t n = next_f32s(count - i);
        sums = __riscv_vfmacc_vv_f32m1_tu(sums, __riscv_vle32_v_f32m1(a + i, n), __riscv_vle32_v_f32m1(b + i, n), n);
    }
    /* The ordered reduction, since the unordered one may differ from one chip to the next. */
    return __riscv_vfmv_f_s_f32m1_f32(__riscv_vfredosum_vs_f32m1_f32m1(sums, zeros, lanes));
}

int32_t dot_i8(const int8_t *a, const int8_t *b, size_t count) {
    vint32m1_t sum = __riscv_vmv_v_x_i32m1(0, 1);
    for (size_t i = 0, n; i < count; i += n) {
        n = __riscv_vsetvl_e8m1(count - i);
        vint16m2_t products = __riscv_vwmul_vv_i16m2(__riscv_vle8_v_i8m1(a + i, n), __riscv_vle8_v_i8m1(b + i, n), n);
        sum = __riscv_vwredsum_vs_i16m2_i32m1(products, sum, n);
    }
    return __riscv_vmv_x_s_i32m1_i32(sum);
}

void multiply_add_f32(const float *a, const float *b, const float *c, float *y, size_t count) {
    for (size_t i = 0, n; i < count; i += n) {
        n = next_f32s(count - i);
        vfloat32m1_t addends = __riscv_vle32_v_f32m1(c + i, n);
        vfloat32m1_t results =
            __riscv_vfmacc_vv_f32m1(addends, __riscv_vle32_v_f32m1(a + i, n), __riscv_vle32_v_f32m1(b + i, n), n);
        __riscv_vse32_v_f32m1(y + i, results, n);
    }
}

void quantize_i8(const float *x, int8_t *y, size_t count, float scale, int zero_point) {
    for (size_t i = 0, n; i < count; i += n) {
        n = __riscv_vsetvl_e32m4(count - i);
        vfloat32m4_t steps = __riscv_vfdiv_vf_f32m4(__riscv_vle32_v_f32m4(x + i, n), scale, n);
        vint32m4_t codes = __riscv_vsadd_vx_i32m4(__riscv_vfcvt_x_f_v_i32m4(steps, n), zero_point, n);
        vint16m2_t halves = __riscv_vnclip_wx_i16m2(codes, 0, __RISCV_VXRM_RNU, n);
        __riscv_vse8_v_i8m1(y + i, __riscv_vnclip_wx_i8m1(halves, 0, __RISCV_VXRM_RNU, n), n);
    }
}
