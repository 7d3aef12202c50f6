/** A set of kernels, served over stdin and stdout. */
export class Driver {
    /** @param {{ target?: string }} options `target` replaces Node's own architecture, as `wasm32` may. */
    constructor({ target }?: {
        target?: string;
    });
    /**
     * Offers `compute` as `op` of the kernel `name`. It returns the op's one output, an object of
     * several, or nothing for none, in exactly the requested dtype and length. It may be async.
     * @param {string} name
     * @param {string} op
     * @param {Kernel} compute
     * @param {{ alignment?: number }} needs `alignment` is what each input's `byteOffset` must be a multiple of.
     */
    kernel(name: string, op: string, compute: Kernel, { alignment }?: {
        alignment?: number;
    }): void;
    /**
     * Offers `compute` as the function that makes the goldens of a `custom.*` op.
     * @param {string} op
     * @param {Kernel} compute
     */
    reference(op: string, compute: Kernel): void;
    /**
     * Adds a line to the run's record, such as a library's version.
     * @param {string} key
     * @param {string} text
     */
    fact(key: string, text: string): void;
    /** Answers calls until input ends. From here on, `console.log` and `process.stdout` go to stderr. */
    serve(): Promise<void>;
    #private;
}
export type Outputs = Data | Record<string, Data> | void;
export type Kernel = (call: Call) => Outputs | Promise<Outputs>;
import type { Data } from "./call.js";
import { Call } from "./call.js";
