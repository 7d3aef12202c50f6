/**
 * @param {string[]} lines
 * @param {Data[]} arrays
 */
export function encodeMessage(lines: string[], arrays: Data[]): Buffer<ArrayBuffer>;
/** @import { Data, DType, Tensor, TensorSpec } from "./call.js" */
/** A fault after which the two sides cannot find each other's place in the stream. */
export class ProtocolError extends Error {
}
export class RequestReader {
    /** @param {AsyncIterable<Buffer>} stream */
    constructor(stream: AsyncIterable<Buffer>);
    /** The next call, with its surroundings and extras, or nothing at the end of input. */
    read(): Promise<{
        call: Call;
        surroundings: {
            placement: string;
            around: number;
            threads: number;
        }[];
        extras: string[][];
    } | undefined>;
    #private;
}
import type { Data } from "./call.js";
import { Buffer } from "node:buffer";
import { Call } from "./call.js";
