// Reading the tensors that `values.rs` stored. Only the pieces that are asked for are decompressed.

import { inflate } from "page/inflate.js";
import { valueOf } from "page/numbers.js";
import { report } from "page/report.js";

const scripts = document.querySelectorAll("script.values");

/**
 * @param {number} offset
 * @param {number} length
 */
async function readBytes(offset, length) {
  const bytes = new Uint8Array(length);
  for (let done = 0; done < length;) {
    const chunk = await inflate(scripts[Math.floor((offset + done) / report.chunk_size)]);
    const start = (offset + done) % report.chunk_size;
    const part = chunk.subarray(start, start + length - done);
    bytes.set(part, done);
    done += part.length;
  }
  return bytes;
}

export class Tensor {
  /**
   * @param {Uint8Array} bytes
   * @param {DType} dtype
   */
  constructor(bytes, dtype) {
    this.bytes = bytes;
    this.dtype = dtype;
  }

  /**
   * @param {number} offset
   * @param {number} length In elements.
   * @param {string} dtypeName
   * @param {Tensor | null} golden A kernel's output is stored as its exclusive or with this.
   */
  static async read(offset, length, dtypeName, golden = null) {
    const dtype = report.dtypes[dtypeName];
    const bytes = await readBytes(offset, length * dtype.size);
    if (golden) {
      for (let index = 0; index < bytes.length; index++) bytes[index] ^= golden.bytes[index];
    }
    return new Tensor(bytes, dtype);
  }

  /** @param {number} index */
  bits(index) {
    const { size } = this.dtype;
    return this.bytes
      .subarray(index * size, (index + 1) * size)
      .reduceRight((bits, byte) => (bits << 8n) | BigInt(byte), 0n);
  }

  /**
   * Two NaNs count as equal, unless their bits matter.
   * @param {Tensor} other
   * @param {number} index
   * @param {boolean} nanBitsMatter
   */
  differsAt(other, index, nanBitsMatter) {
    const { size, float } = this.dtype;
    let at = index * size;
    const end = at + size;
    while (at < end && this.bytes[at] === other.bytes[at]) at++;
    if (at === end) return false;
    return !float || nanBitsMatter || !this.isNanAt(index) || !other.isNanAt(index);
  }

  /** @param {number} index */
  isNanAt(index) {
    // Every NaN has these bits of its exponent set, and testing them first is far quicker.
    const topByte = this.bytes[(index + 1) * this.dtype.size - 1];
    return (topByte & 0x78) === 0x78 && Number.isNaN(valueOf(this.bits(index), this.dtype));
  }
}
