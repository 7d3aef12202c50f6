// The protocol's messages as bytes.

import { Buffer } from "node:buffer";

import { Call, Params, STORAGE } from "./call.js";

/** @import { Data, DType, Tensor, TensorSpec } from "./call.js" */

/** A fault after which the two sides cannot find each other's place in the stream. */
export class ProtocolError extends Error {}

export class RequestReader {
  #chunks;
  /** @type {Buffer} */
  #unread = Buffer.alloc(0);

  /** @param {AsyncIterable<Buffer>} stream */
  constructor(stream) {
    this.#chunks = stream[Symbol.asyncIterator]();
  }

  /** The next call, with its surroundings and extras, or nothing at the end of input. */
  async read() {
    const header = await this.#readHeader();
    if (header.length === 0) return undefined;
    let [kernel, op] = ["", ""];
    /** @type {Map<string, string[]>} */
    const params = new Map();
    /** @type {Map<string, Tensor>} */
    const inputs = new Map();
    /** @type {Map<string, TensorSpec>} */
    const outputs = new Map();
    const surroundings = [];
    const extras = [];
    for (const [kind, name, ...rest] of header) {
      if (kind === "run" && rest.length > 0) [kernel, op] = [name, rest[0]];
      if (kind === "param") params.set(name, rest.map(decodeURIComponent));
      if (kind === "input") inputs.set(name, await this.#readTensor(name, parseSpec(name, rest)));
      if (kind === "extra") extras.push([name, ...rest]);
      if (kind === "output") outputs.set(name, parseSpec(name, rest));
      if (kind === "surrounding") surroundings.push({ placement: name, around: Number(rest[1]), threads: Number(rest[3]) });
    }
    const named = new Params(params, [...inputs.keys(), ...outputs.keys()]);
    return { call: new Call(kernel, op, named, inputs, outputs), surroundings, extras };
  }

  /** Whether there is more input. If so, some of it is then in `#unread`. */
  async #fill() {
    while (this.#unread.length === 0) {
      const next = await this.#chunks.next();
      if (next.done) return false;
      this.#unread = next.value;
    }
    return true;
  }

  /** @param {number} most */
  #take(most) {
    const taken = this.#unread.subarray(0, most);
    this.#unread = this.#unread.subarray(taken.length);
    return taken;
  }

  /** A line with its newline, which only the last of the input may lack. */
  async #readLine() {
    const pieces = [];
    while (await this.#fill()) {
      const newline = this.#unread.indexOf("\n");
      pieces.push(this.#take(newline < 0 ? this.#unread.length : newline + 1));
      if (newline >= 0) break;
    }
    return Buffer.concat(pieces).toString();
  }

  async #readHeader() {
    const header = [];
    for (let line; (line = await this.#readLine()); ) {
      if (line !== "\n") header.push(line.trim().split(/ +/));
      else if (header.length > 0) return header;
    }
    if (header.length > 0) throw new ProtocolError("input ended inside a request's header");
    return header;
  }

  /**
   * @param {string} name
   * @param {TensorSpec} spec
   * @returns {Promise<Tensor>}
   */
  async #readTensor(name, spec) {
    const data = new STORAGE[spec.dtype](spec.count);
    const bytes = new Uint8Array(data.buffer);
    for (let filled = 0; filled < bytes.length; ) {
      if (!(await this.#fill())) throw new ProtocolError(`input ended inside tensor ${name}`);
      const piece = this.#take(bytes.length - filled);
      bytes.set(piece, filled);
      filled += piece.length;
    }
    return { ...spec, data };
  }
}

/**
 * @param {string} name
 * @param {string[]} description
 * @returns {TensorSpec}
 */
function parseSpec(name, [dtype, ...dimensions]) {
  if (dtype === undefined) throw new ProtocolError(`tensor ${name} has no dtype`);
  if (!Object.hasOwn(STORAGE, dtype)) throw new ProtocolError(`unknown dtype '${dtype}'`);
  const malformed = dimensions.find((text) => !/^\d+$/.test(text));
  if (malformed) throw new ProtocolError(`tensor ${name} has the dimension '${malformed}'`);
  const shape = dimensions.map(Number);
  const count = shape.reduce((product, length) => product * length, 1);
  return { dtype: /** @type {DType} */ (dtype), shape, count };
}

/**
 * @param {string[]} lines
 * @param {Data[]} arrays
 */
export function encodeMessage(lines, arrays) {
  const header = lines.map((line) => `${line.replace(/[\r\n]/g, " ")}\n`).join("");
  const data = arrays.map((array) => new Uint8Array(array.buffer, array.byteOffset, array.byteLength));
  return Buffer.concat([Buffer.from(`${header}\n`), ...data]);
}
