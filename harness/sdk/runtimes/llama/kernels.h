// ggml's CPU kernels as ordinary ops, and the nodes that `trace --save` writes.
#pragma once

#include "driftcheck.h"

void offer_kernels(dc_driver *driver);
