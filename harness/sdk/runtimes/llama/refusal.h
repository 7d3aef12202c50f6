#pragma once

#include <stdexcept>

#include "driftcheck.h"

// Something that llama.cpp, or this driver, will not do. The call is declined, and the driver carries on.
struct Refusal : std::runtime_error {
    using std::runtime_error::runtime_error;
};

template <dc_kernel function> void declining(dc_call *call) {
    try {
        function(call);
    } catch (const Refusal &refusal) {
        dc_decline(call, "%s", refusal.what());
    }
}

constexpr const char *KERNEL = "llama";
