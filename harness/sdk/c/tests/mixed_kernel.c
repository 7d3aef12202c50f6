/* The kernels of a driver whose main is in another file. It is compiled as C or as C++. */

#include "driftcheck.h"

#ifdef __cplusplus
struct Noisy {
    ~Noisy() { fputs("unwound\n", stderr); }
};
extern "C" void takes_f16(dc_call *call);
#endif

void takes_f16(dc_call *call) {
#ifdef __cpp_exceptions
    Noisy noisy;
#endif
    dc_input_f16(call, "x");
}
