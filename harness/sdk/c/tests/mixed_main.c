/* The main of a driver whose kernels are in another file. It is compiled as C or as C++. */

#include "driftcheck.h"

#ifdef __cplusplus
extern "C"
#endif
void takes_f16(dc_call *call);

int main(void) {
    dc_driver *driver = dc_open();
    dc_offer(driver, "mixed", "takes_f16", takes_f16);
    return dc_serve(driver);
}
