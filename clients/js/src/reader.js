import { dataViewOf } from "./records.js";

const LONGEST_VARINT = 8;

/** Reads a message from front to back. Reading past its end throws a RangeError. */
export class Reader {
  #at = 0;

  constructor(bytes) {
    this.view = dataViewOf(bytes);
  }

  get done() {
    return this.#at >= this.view.byteLength;
  }

  /** Moves on by `size` bytes, and returns where they begin. */
  skip(size) {
    if ((this.#at += size) > this.view.byteLength)
      throw new RangeError("the message ends too soon");
    return this.#at - size;
  }

  bytes(size) {
    return new Uint8Array(this.view.buffer, this.view.byteOffset + this.skip(size), size);
  }

  u8() {
    return this.view.getUint8(this.skip(1));
  }

  u32() {
    return this.view.getUint32(this.skip(4), true);
  }

  f4() {
    return this.view.getFloat32(this.skip(4), true);
  }

  f8() {
    return this.view.getFloat64(this.skip(8), true);
  }

  varint() {
    for (let count = 0, value = 0; count < LONGEST_VARINT; count++) {
      const byte = this.u8();
      value += (byte & 0x7f) * 2 ** (7 * count);
      if (byte < 0x80) return value;
    }
    throw new RangeError("a varint is too long");
  }

  signedVarint() {
    const value = this.varint();
    return value % 2 ? -(value + 1) / 2 : value / 2;
  }
}
