// What a kernel is given, and the ways in which it can answer without outputs.

/** The array that holds each dtype. f16, bf16 and fp8 travel as their bits. */
export const STORAGE = {
  f16: Uint16Array,
  bf16: Uint16Array,
  f32: Float32Array,
  f64: Float64Array,
  f8e4m3fn: Uint8Array,
  f8e5m2: Uint8Array,
  i4: Int8Array,
  u4: Uint8Array,
  i8: Int8Array,
  u8: Uint8Array,
  i16: Int16Array,
  u16: Uint16Array,
  i32: Int32Array,
  u32: Uint32Array,
  i64: BigInt64Array,
  u64: BigUint64Array,
};

/** @typedef {keyof typeof STORAGE} DType */
/**
 * @template {DType} [D=DType]
 * @typedef {(typeof STORAGE)[D]["prototype"]} Data
 */
/** @typedef {{ dtype: DType, shape: number[], count: number }} TensorSpec */
/** @typedef {TensorSpec & { data: Data }} Tensor */

/** Thrown by a kernel that does not handle this case. The message says why. */
export class Unsupported extends Error {}

/** The op's own answer to invalid input. The message is its kind, such as `scale_count`. */
export class Refused extends Error {}

const SPECIAL_NUMBERS = new Map([
  ["inf", Infinity],
  ["-inf", -Infinity],
  ["nan", NaN],
]);

/** @type {WeakMap<Params, Set<string>>} The inputs and parameters that each request's kernel has asked for. */
const ASKED = new WeakMap();

/** @param {Params} params */
export function askedWith(params) {
  const asked = ASKED.get(params) ?? new Set();
  ASKED.set(params, asked);
  return asked;
}

/**
 * Parameters by dotted key, such as `output.scale`. The singular methods decline a list, such as
 * per-axis scales. The plural ones take a single value as a list of one.
 */
export class Params {
  #values;
  #ofTensors;

  /**
   * @param {Map<string, string[]>} values
   * @param {string[]} tensors
   */
  constructor(values, tensors = []) {
    this.#values = values;
    this.#ofTensors = ["output", ...tensors].flatMap((name) => [`${name}.scale`, `${name}.zero_point`]);
  }

  /** @param {string} key */
  has(key) {
    askedWith(this).add(key);
    return this.#values.has(key);
  }

  /** @param {string} key */
  texts(key) {
    if (!this.has(key) && this.#ofTensors.includes(key)) {
      throw new Unsupported(`the case has no \`${key}\`, and the kernel takes one`);
    }
    return [...lookUp(this.#values, "param", key)];
  }

  /** @param {string} key */
  numbers(key) {
    return this.texts(key).map((text) => {
      if (!SPECIAL_NUMBERS.has(text) && Number.isNaN(Number(text))) {
        throw new TypeError(`${key} is '${text}', not a number`);
      }
      return SPECIAL_NUMBERS.get(text) ?? Number(text);
    });
  }

  /** @param {string} key */
  bigints(key) {
    return this.texts(key).map((text) => {
      if (!/^-?\d+$/.test(text)) throw new TypeError(`${key} is '${text}', not an integer`);
      return BigInt(text);
    });
  }

  /** @param {string} key */
  integers(key) {
    return this.bigints(key).map((value) => {
      if (!Number.isSafeInteger(Number(value))) {
        throw new RangeError(`${key} is '${value}', which only bigints() can hold`);
      }
      return Number(value);
    });
  }

  /** @param {string} key */
  text(key) {
    const texts = this.texts(key);
    // The empty string is written as no value at all.
    return texts.length === 0 ? "" : single(key, texts);
  }

  /** @param {string} key */
  number(key) {
    return single(key, this.numbers(key));
  }

  /** @param {string} key */
  integer(key) {
    return single(key, this.integers(key));
  }

  /** @param {string} key */
  flag(key) {
    const text = this.text(key);
    if (text !== "true" && text !== "false") {
      throw new TypeError(`${key} is '${text}', not true or false`);
    }
    return text === "true";
  }

  /**
   * Declines unless the parameter has this value.
   * @param {string} key
   * @param {string} value
   */
  only(key, value) {
    if (this.text(key) !== value) {
      throw new Unsupported(`${key} is ${this.text(key)}, and the kernel takes ${value}`);
    }
  }
}

/** One request: the op, its parameters and inputs, and its outputs' dtypes and shapes. */
export class Call {
  /**
   * @param {string} kernel
   * @param {string} op
   * @param {Params} params
   * @param {Map<string, Tensor>} inputs
   * @param {Map<string, TensorSpec>} outputs
   * @param {number} threads It is 1, unless the profile's `threads` lists other counts.
   */
  constructor(kernel, op, params, inputs, outputs, threads = 1) {
    this.kernel = kernel;
    this.op = op;
    this.params = params;
    this.inputs = inputs;
    this.outputs = outputs;
    this.threads = threads;
  }

  /**
   * Whether the case gives an optional input, such as `bias`.
   * @param {string} name
   */
  hasInput(name) {
    askedWith(this.params).add(name);
    return this.inputs.has(name);
  }

  /**
   * An input's elements in row-major order. It declines any other dtype.
   * @template {DType} D
   * @param {string} name
   * @param {D} dtype
   * @returns {Data<D>}
   */
  input(name, dtype) {
    askedWith(this.params).add(name);
    const { data } = lookUp(this.inputs, "input", name);
    this.only(name, dtype);
    return data;
  }

  /**
   * The dtype and shape of an input or output.
   * @param {string} name
   * @returns {TensorSpec}
   */
  spec(name) {
    return this.inputs.get(name) ?? lookUp(this.outputs, "tensor", name);
  }

  /**
   * Declines unless the named input or output has one of these dtypes.
   * @param {string} name
   * @param {...DType} dtypes
   */
  only(name, ...dtypes) {
    const { dtype } = this.spec(name);
    if (!dtypes.includes(dtype)) {
      throw new Unsupported(`${name} is ${dtype}, and the kernel takes ${dtypes.join(" or ")}`);
    }
  }
}

/**
 * @template T
 * @param {Map<string, T>} named
 * @param {string} kind
 * @param {string} name
 */
function lookUp(named, kind, name) {
  const found = named.get(name);
  if (found === undefined) throw new Error(`the request has no ${kind} ${name}`);
  return found;
}

/**
 * @template T
 * @param {string} key
 * @param {T[]} values
 */
function single(key, values) {
  if (values.length !== 1) {
    throw new Unsupported(`${key} has ${values.length} values, and the kernel takes one`);
  }
  return values[0];
}
