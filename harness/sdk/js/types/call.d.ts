/** @param {Params} params */
export function askedWith(params: Params): Set<string>;
export namespace STORAGE {
    let f16: Uint16ArrayConstructor;
    let bf16: Uint16ArrayConstructor;
    let f32: Float32ArrayConstructor;
    let f64: Float64ArrayConstructor;
    let f8e4m3fn: Uint8ArrayConstructor;
    let f8e5m2: Uint8ArrayConstructor;
    let i4: Int8ArrayConstructor;
    let u4: Uint8ArrayConstructor;
    let i8: Int8ArrayConstructor;
    let u8: Uint8ArrayConstructor;
    let i16: Int16ArrayConstructor;
    let u16: Uint16ArrayConstructor;
    let i32: Int32ArrayConstructor;
    let u32: Uint32ArrayConstructor;
    let i64: BigInt64ArrayConstructor;
    let u64: BigUint64ArrayConstructor;
}
/** @typedef {keyof typeof STORAGE} DType */
/**
 * @template {DType} [D=DType]
 * @typedef {(typeof STORAGE)[D]["prototype"]} Data
 */
/** @typedef {{ dtype: DType, shape: number[], count: number }} TensorSpec */
/** @typedef {TensorSpec & { data: Data }} Tensor */
/** Thrown by a kernel that does not handle this case. The message says why. */
export class Unsupported extends Error {
}
/** The op's own answer to invalid input. The message is its kind, such as `scale_count`. */
export class Refused extends Error {
}
/**
 * Parameters by dotted key, such as `output.scale`. The singular methods decline a list, such as
 * per-axis scales. The plural ones take a single value as a list of one.
 */
export class Params {
    /**
     * @param {Map<string, string[]>} values
     * @param {string[]} tensors
     */
    constructor(values: Map<string, string[]>, tensors?: string[]);
    /** @param {string} key */
    has(key: string): boolean;
    /** @param {string} key */
    texts(key: string): string[];
    /** @param {string} key */
    numbers(key: string): number[];
    /** @param {string} key */
    bigints(key: string): bigint[];
    /** @param {string} key */
    integers(key: string): number[];
    /** @param {string} key */
    text(key: string): string;
    /** @param {string} key */
    number(key: string): number;
    /** @param {string} key */
    integer(key: string): number;
    /** @param {string} key */
    flag(key: string): boolean;
    /**
     * Declines unless the parameter has this value.
     * @param {string} key
     * @param {string} value
     */
    only(key: string, value: string): void;
    #private;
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
    constructor(kernel: string, op: string, params: Params, inputs: Map<string, Tensor>, outputs: Map<string, TensorSpec>, threads?: number);
    kernel: string;
    op: string;
    params: Params;
    inputs: Map<string, Tensor>;
    outputs: Map<string, TensorSpec>;
    threads: number;
    /**
     * Whether the case gives an optional input, such as `bias`.
     * @param {string} name
     */
    hasInput(name: string): boolean;
    /**
     * An input's elements in row-major order. It declines any other dtype.
     * @template {DType} D
     * @param {string} name
     * @param {D} dtype
     * @returns {Data<D>}
     */
    input<D extends DType>(name: string, dtype: D): Data<D>;
    /**
     * The dtype and shape of an input or output.
     * @param {string} name
     * @returns {TensorSpec}
     */
    spec(name: string): TensorSpec;
    /**
     * Declines unless the named input or output has one of these dtypes.
     * @param {string} name
     * @param {...DType} dtypes
     */
    only(name: string, ...dtypes: DType[]): void;
}
export type DType = keyof typeof STORAGE;
export type Data<D extends DType = "f16" | "bf16" | "f32" | "f64" | "f8e4m3fn" | "f8e5m2" | "i4" | "u4" | "i8" | "u8" | "i16" | "u16" | "i32" | "u32" | "i64" | "u64"> = (typeof STORAGE)[D]["prototype"];
export type TensorSpec = {
    dtype: DType;
    shape: number[];
    count: number;
};
export type Tensor = TensorSpec & {
    data: Data;
};
