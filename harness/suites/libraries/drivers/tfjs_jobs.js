// The work that runs beside TensorFlow.js, in Node or in a page. A page is sent only the text of one
// function, so none may use anything else in this file. Floats travel as their bits.

/** @typedef {typeof globalThis & { tf: typeof import("@tensorflow/tfjs-core") }} WithTfjs */
/** @typedef {"abs" | "reciprocal" | "div"} Operation */

/** @param {{ backend: string, flags: Record<string, boolean> }} job */
export async function choose({ backend, flags }) {
  const { tf } = /** @type {WithTfjs} */ (globalThis);
  for (const [flag, value] of Object.entries(flags)) tf.env().set(flag, value);
  if (!(await tf.setBackend(backend))) throw new Error(`tfjs cannot start its ${backend} backend`);
}

/** The precision that the backend reports, and the tolerance that tfjs's tests then allow it. */
export function report() {
  const { tf } = /** @type {WithTfjs} */ (globalThis);
  return { bits: tf.backend().floatPrecision(), tolerance: tf.test_util.testEpsilon() };
}

/** @param {{ operation: Operation, operands: number[][] }} job */
export function compute({ operation, operands }) {
  const { tf } = /** @type {WithTfjs} */ (globalThis);
  return tf.tidy(() => {
    const [a, b] = operands.map((bits) => tf.tensor1d(new Float32Array(Uint32Array.from(bits).buffer)));
    const y = operation === "div" ? tf.div(a, b) : tf[operation](a);
    return [...new Uint32Array(y.dataSync().slice().buffer)];
  });
}
