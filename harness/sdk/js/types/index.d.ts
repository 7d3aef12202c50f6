export { Driver } from "./driver.js";
export type DType = import("./call.js").DType;
export type TensorSpec = import("./call.js").TensorSpec;
export type Kernel = import("./driver.js").Kernel;
export type Outputs = import("./driver.js").Outputs;
export { Call, Params, Refused, Unsupported } from "./call.js";
