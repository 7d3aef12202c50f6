// Registers kernels, and answers the harness's calls with them.

import { Buffer } from "node:buffer";
import console from "node:console";
import process from "node:process";

import { Call, Refused, STORAGE, Unsupported, askedWith } from "./call.js";
import { findModules, takeFileLines } from "./files.js";
import { Placed, bytesOf } from "./surroundings.js";
import { ProtocolError, RequestReader, encodeMessage } from "./wire.js";

/** @import { Data } from "./call.js" */
/** @import { Surrounding } from "./surroundings.js" */
/** @typedef {Data | Record<string, Data> | void} Outputs */
/** @typedef {(call: Call) => Outputs | Promise<Outputs>} Kernel */

const REFERENCE = "@reference";
// A kernel makes its own outputs, so there is nothing to fill, and its arrays check their own bounds.
const FEATURES = ["filler", "surroundings", "guard_pages", "files", "pipelining", "extras"];
const MOST_ALIGNMENT = 4096;
const FIND_MODULES_EVERY_MS = 5000;
const TARGETS = new Map([
  ["x64", "x86_64"],
  ["arm64", "aarch64"],
  ["arm", "armv7"],
  ["riscv64", "riscv64"],
  ["ia32", "i686"],
]);

/** A set of kernels, served over stdin and stdout. */
export class Driver {
  #target;
  /** @type {Map<string, Kernel>} By the kernel's name, a space, and the op. */
  #kernels = new Map();
  /** @type {Map<string, number>} */
  #alignments = new Map();
  #facts = new Map([["node", process.versions.node]]);
  /** @type {Map<string, number>} When modules were last looked for after each kernel and op. */
  #lastLooks = new Map();

  /** @param {{ target?: string }} options `target` replaces Node's own architecture, as `wasm32` may. */
  constructor({ target = TARGETS.get(process.arch) } = {}) {
    this.#target = target;
  }

  /**
   * Offers `compute` as `op` of the kernel `name`. It returns the op's one output, an object of
   * several, or nothing for none, in exactly the requested dtype and length. It may be async.
   * @param {string} name
   * @param {string} op
   * @param {Kernel} compute
   * @param {{ alignment?: number }} needs `alignment` is what each input's `byteOffset` must be a multiple of.
   */
  kernel(name, op, compute, { alignment = 1 } = {}) {
    const key = `${word(name)} ${word(op)}`;
    if (this.#kernels.has(key)) throw new Error(`${name} offers ${op} twice`);
    if (!Number.isInteger(Math.log2(alignment)) || alignment < 1 || alignment > MOST_ALIGNMENT) {
      throw new RangeError(`alignment takes a power of two up to ${MOST_ALIGNMENT}`);
    }
    this.#kernels.set(key, compute);
    this.#alignments.set(key, alignment);
  }

  /**
   * Offers `compute` as the function that makes the goldens of a `custom.*` op.
   * @param {string} op
   * @param {Kernel} compute
   */
  reference(op, compute) {
    this.kernel(REFERENCE, op, compute);
  }

  /**
   * Adds a line to the run's record, such as a library's version.
   * @param {string} key
   * @param {string} text
   */
  fact(key, text) {
    this.#facts.set(word(key), text);
  }

  /** Answers calls until input ends. From here on, `console.log` and `process.stdout` go to stderr. */
  async serve() {
    const send = takeStdout();
    const requests = new RequestReader(process.stdin);
    // An import may have left half a line on stdout, so the greeting starts a new one.
    await send(encodeMessage(["", ...this.#greeting()], []));
    try {
      for (let request; (request = await requests.read()); ) {
        for await (const { lines, arrays } of this.#replies(request.call, request.surroundings, request.extras)) {
          this.#findModulesAfter(request.call);
          await send(encodeMessage([...lines, ...takeFileLines()], arrays));
        }
      }
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      console.error(`driftcheck: ${error.message}`);
      process.exit(2);
    }
  }

  #greeting() {
    const lines = ["driftcheck 1"];
    if (this.#target) lines.push(`target ${this.#target}`);
    for (const [key, text] of this.#facts) lines.push(`fact ${key} ${text}`);
    for (const key of this.#kernels.keys()) {
      const [name, op] = key.split(" ");
      lines.push(name === REFERENCE ? `reference ${op}` : `kernel ${name} ${op}`);
    }
    findModules();
    return [...lines, ...FEATURES.map((feature) => `feature ${feature}`), ...takeFileLines()];
  }

  /**
   * Looking is slow, and it is mostly a kernel's first call that imports more.
   * @param {Call} call
   */
  #findModulesAfter(call) {
    const key = `${call.kernel} ${call.op}`;
    if (Date.now() - (this.#lastLooks.get(key) ?? 0) < FIND_MODULES_EVERY_MS) return;
    findModules();
    this.#lastLooks.set(key, Date.now());
  }

  /**
   * A reply for each surrounding, for as long as the kernel gives outputs.
   * @param {Call} call
   * @param {Surrounding[]} surroundings
   * @param {string[][]} extras
   */
  async *#replies(call, surroundings, extras) {
    const { kernel, op, params, outputs } = call;
    const alignment = this.#alignments.get(`${kernel} ${op}`) ?? 1;
    if (surroundings.length === 0) {
      const { status, arrays } = await this.#answer(call, extras);
      yield { lines: [status], arrays };
    }
    let first;
    for (const surrounding of surroundings) {
      const placed = [...call.inputs].map(([name, given], number) => ({
        name,
        copy: new Placed(given, number, alignment, surrounding),
      }));
      const inputs = new Map(placed.map(({ name, copy }) => [name, copy.tensor]));
      const placedCall = new Call(kernel, op, params, inputs, outputs, surrounding.threads);
      const { status, arrays } = await this.#answer(placedCall, extras);
      if (status !== "ok") {
        yield { lines: [status], arrays };
        return;
      }
      const breaches = placed.flatMap(({ name, copy }) =>
        copy.writtenPlaces().map((place) => `breach write ${name} ${place}`),
      );
      const bytes = Buffer.concat(arrays.map(bytesOf));
      yield first?.equals(bytes) ? { lines: ["same", ...breaches], arrays: [] } : { lines: ["ok", ...breaches], arrays };
      first ??= bytes;
    }
  }

  /**
   * @param {Call} call
   * @param {string[][]} extras
   */
  async #answer(call, extras) {
    const compute = this.#kernels.get(`${call.kernel} ${call.op}`);
    if (!call.kernel) return { status: "error the request names no kernel and op", arrays: [] };
    if (!compute) return { status: `error ${call.kernel} does not offer ${call.op}`, arrays: [] };
    try {
      const returned = await compute(call);
      return unasked(call, extras) ?? { status: "ok", arrays: checked(call, returned) };
    } catch (error) {
      const isMeant = error instanceof Refused || error instanceof Unsupported;
      return (isMeant ? undefined : unasked(call, extras)) ?? { status: statusOf(error), arrays: [] };
    }
  }
}

/** Sends later printing to stderr, and returns the only way left to write to stdout. */
function takeStdout() {
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = process.stderr.write.bind(process.stderr);
  return (/** @type {Uint8Array} */ bytes) =>
    new Promise((resolve, reject) => {
      write(bytes, (error) => (error ? reject(error) : resolve(undefined)));
    });
}

/**
 * A kernel that never asked for an extra has computed something else, or failed for want of it.
 * @param {Call} call
 * @param {string[][]} extras
 */
function unasked(call, extras) {
  const missed = extras.find((names) => !names.some((name) => askedWith(call.params).has(name)));
  return missed && { status: `unsupported the case has \`${missed[0]}\`, and the kernel never asked for that`, arrays: [] };
}

/** @param {unknown} error */
function statusOf(error) {
  if (error instanceof Refused) return `refused ${error.message}`;
  if (error instanceof Unsupported) return `unsupported ${error.message}`;
  console.error(error);
  return `error ${String(error)}`;
}

/** @param {string} name */
function word(name) {
  if (!/^\S+$/.test(name)) throw new Error(`the name '${name}' must be one word`);
  return name;
}

/**
 * The outputs in order. Nothing is converted, since a cast here could hide the kernel's fault.
 * @param {Call} call
 * @param {Outputs} returned
 */
function checked(call, returned) {
  const names = [...call.outputs.keys()];
  const isOneArray = ArrayBuffer.isView(returned) || Array.isArray(returned);
  if (isOneArray && names.length !== 1) {
    throw new TypeError(`the outputs are [${names}], so return an object of them`);
  }
  /** @type {Map<string, unknown>} */
  const arrays = new Map(isOneArray ? [[names[0], returned]] : Object.entries(returned ?? {}));
  if (arrays.size !== names.length || !names.every((name) => arrays.has(name))) {
    throw new TypeError(`the kernel returned [${[...arrays.keys()]}], not [${names}]`);
  }
  return [...call.outputs].map(([name, { dtype, count }]) => {
    const array = arrays.get(name);
    if (!(array instanceof STORAGE[dtype])) {
      throw new TypeError(`${name} is ${dtype}, so it must be a ${STORAGE[dtype].name}`);
    }
    if (array.length !== count) {
      throw new RangeError(`${name} has ${array.length} elements, not ${count}`);
    }
    return array;
  });
}
