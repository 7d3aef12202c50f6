// Stored bits as text. It must spell a value as `number::text::show` does, which a test checks.

/**
 * @param {bigint} bits
 * @param {DType} dtype
 */
const integerOf = (bits, { size, is_signed }) => (is_signed ? BigInt.asIntN(8 * size, bits) : bits);

/**
 * @param {bigint} bits
 * @param {DType} dtype
 */
function signAndMagnitude(bits, { size }) {
  const magnitude = BigInt.asUintN(8 * size - 1, bits);
  return { isNegative: magnitude !== bits, magnitude };
}

/**
 * @param {bigint} bits
 * @param {DType} dtype
 */
export function valueOf(bits, dtype) {
  if (!dtype.float) return Number(integerOf(bits, dtype));
  const { isNegative, magnitude } = signAndMagnitude(bits, dtype);
  const fractionBits = dtype.float.digits - 1;
  const topExponent = 2 ** (8 * dtype.size - 1 - fractionBits) - 1;
  const exponent = Number(magnitude >> BigInt(fractionBits));
  const fraction = Number(BigInt.asUintN(fractionBits, magnitude)) / 2 ** fractionBits;
  const sign = isNegative ? -1 : 1;
  if (exponent === topExponent && dtype.float.has_infinity) return fraction === 0 ? sign * Infinity : NaN;
  // A type with no infinity keeps only its largest pattern for NaN.
  if (exponent === topExponent && fraction === 1 - 2 ** -fractionBits) return NaN;
  const bias = (topExponent - 1) / 2;
  return sign * (exponent === 0 ? fraction * 2 ** (1 - bias) : (1 + fraction) * 2 ** (exponent - bias));
}

/**
 * The number with the fewest digits that is read back as the same f32.
 * @param {number} value
 */
function shortestAsF32(value) {
  for (let digits = 1; digits < 9; digits++) {
    const [significand, exponent] = value.toExponential(digits - 1).split("e");
    const nearest = Number(significand.replace(".", ""));
    // Above a power of two the floats are further apart, so the next number up may do where the nearest does not.
    for (const candidate of [nearest, nearest + 1]) {
      const short = Number(`${candidate}e${Number(exponent) - digits + 1}`);
      if (Math.fround(short) === value) return short;
    }
  }
  return Number(value.toPrecision(9));
}

/**
 * @param {bigint} bits
 * @param {DType} dtype
 */
export function show(bits, dtype) {
  if (!dtype.float) return String(integerOf(bits, dtype));
  const value = valueOf(bits, dtype);
  if (Number.isNaN(value)) return "nan";
  const sign = signAndMagnitude(bits, dtype).isNegative ? "-" : "";
  if (!Number.isFinite(value)) return `${sign}inf`;
  const size = dtype.size === 8 ? Math.abs(value) : shortestAsF32(Math.abs(value));
  if (size !== 0 && (size < 1e-4 || size >= 1e16)) return sign + size.toExponential().replace("+", "");
  return sign + (Number.isInteger(size) ? `${size}.0` : size);
}

/**
 * @param {bigint} bits
 * @param {DType} dtype
 */
export const showBits = (bits, { size }) => bits.toString(16).padStart(2 * size, "0");

/**
 * How many values of the type lie from `golden` to `actual`, which is in steps or ULPs. It is null unless both are finite.
 * @param {bigint} golden
 * @param {bigint} actual
 * @param {DType} dtype
 */
export function distance(golden, actual, dtype) {
  if (![golden, actual].every((bits) => Number.isFinite(valueOf(bits, dtype)))) return null;
  const ordinal = (/** @type {bigint} */ bits) => {
    if (!dtype.float) return integerOf(bits, dtype);
    const { isNegative, magnitude } = signAndMagnitude(bits, dtype);
    return isNegative ? -magnitude : magnitude;
  };
  return ordinal(actual) - ordinal(golden);
}
