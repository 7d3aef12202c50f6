// Where a kernel's inputs lie in their buffers, and what lies around them.

import { Buffer } from "node:buffer";

import { STORAGE } from "./call.js";

/** @import { Tensor } from "./call.js" */
/** @typedef {{ placement: string, around: number, threads: number }} Surrounding */

const MARGIN = 256;

/** @param {ArrayBufferView} array */
export function bytesOf(array) {
  return Buffer.from(array.buffer, array.byteOffset, array.byteLength);
}

/** A copy of an input. Unless it is placed at the start, it is a view of part of a larger buffer. */
export class Placed {
  #given;
  #margins;
  #around;

  /**
   * @param {Tensor} given
   * @param {number} number Counts the inputs, so that no two are shifted alike.
   * @param {number} alignment
   * @param {Surrounding} surrounding
   */
  constructor(given, number, alignment, { placement, around }) {
    const Storage = STORAGE[given.dtype];
    const unit = Math.max(alignment, Storage.BYTES_PER_ELEMENT);
    const start = placement === "start" ? 0 : unit * (MARGIN + 2 * number + 1);
    const end = start + given.data.byteLength;
    const buffer = new ArrayBuffer(end + (placement === "shifted" ? MARGIN : 0));
    const memory = new Uint8Array(buffer).fill(around);
    this.#given = bytesOf(given.data);
    memory.set(this.#given, start);
    this.#margins = { before: memory.subarray(0, start), after: memory.subarray(end) };
    this.#around = around;
    this.tensor = { ...given, data: new Storage(buffer, start, given.count) };
  }

  writtenPlaces() {
    const { data } = this.tensor;
    // A buffer that was transferred to a worker is empty.
    if (data.length === 0) return [];
    const sides = Object.entries(this.#margins).filter(([, margin]) => margin.some((byte) => byte !== this.#around));
    return [...sides.map(([side]) => side), ...(bytesOf(data).equals(this.#given) ? [] : ["inside"])];
  }
}
