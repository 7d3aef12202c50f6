/** @param {ArrayBufferView} array */
export function bytesOf(array: ArrayBufferView): Buffer<ArrayBufferLike>;
/** A copy of an input. Unless it is placed at the start, it is a view of part of a larger buffer. */
export class Placed {
    /**
     * @param {Tensor} given
     * @param {number} number Counts the inputs, so that no two are shifted alike.
     * @param {number} alignment
     * @param {Surrounding} surrounding
     */
    constructor(given: Tensor, number: number, alignment: number, { placement, around }: Surrounding);
    tensor: {
        data: Float32Array<ArrayBuffer> | Uint16Array<ArrayBuffer> | Uint8Array<ArrayBuffer> | Float64Array<ArrayBuffer> | Int8Array<ArrayBuffer> | Int16Array<ArrayBuffer> | Int32Array<ArrayBuffer> | Uint32Array<ArrayBuffer> | BigInt64Array<ArrayBuffer> | BigUint64Array<ArrayBuffer>;
        dtype: import("./call.js").DType;
        shape: number[];
        count: number;
    };
    writtenPlaces(): string[];
    #private;
}
export type Surrounding = {
    placement: string;
    around: number;
    threads: number;
};
import { Buffer } from "node:buffer";
import type { Tensor } from "./call.js";
