// Serves JavaScript and WebAssembly kernels to driftcheck, over version 1 of its driver protocol.

export { Call, Params, Refused, Unsupported } from "./call.js";
export { Driver } from "./driver.js";

/** @typedef {import("./call.js").DType} DType */
/** @typedef {import("./call.js").TensorSpec} TensorSpec */
/** @typedef {import("./driver.js").Kernel} Kernel */
/** @typedef {import("./driver.js").Outputs} Outputs */
