// Records as WELCOME describes them: between bytes and an object with named fields.

const LARGEST = 1 << 16; // bytes in a record, and values in a field
const NUMBERS = new Map(
  Object.entries({
    ...{ i1: "Int8", i2: "Int16", i4: "Int32", i8: "BigInt64", f4: "Float32", f8: "Float64" },
    ...{ u1: "Uint8", u2: "Uint16", u4: "Uint32", u8: "BigUint64" },
  }),
);

export const dataViewOf = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
export const decodeText = (bytes) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
export const encodeText = (text) => new TextEncoder().encode(text);

/** The fields of an input, an event or a kind of entity. */
export class RecordType {
  constructor({ name = "", size, fields }) {
    Object.assign(this, { name, size, fields: fields.map((field) => new Field(field)) });
    if (!isSize(size) || this.fields.some((field) => field.offset + field.size > size))
      throw new RangeError("a record's fields do not fit its size");
  }

  read(view, at) {
    return Object.fromEntries(this.fields.map((f) => [f.name, f.read(view, at + f.offset)]));
  }

  /** Fields that `values` leaves out stay as they are. */
  write(view, at, values) {
    for (const [name, value] of Object.entries(values)) {
      const field = this.fields.find((candidate) => candidate.name === name);
      const names = () => this.fields.map((known) => known.name).join(", ");
      if (!field) throw new RangeError(`there is no field ${name}; choose from ${names()}`);
      try {
        field.write(view, at + field.offset, value);
      } catch (error) {
        throw new RangeError(`the field ${name} cannot hold ${value}: ${error.message}`);
      }
    }
  }
}

/** One value or an array of values, at a fixed place in a record. */
class Field {
  constructor({ name, type, shape, offset }) {
    const item = typeof type === "string" ? itemType(type) : new RecordType(type);
    const count = shape.reduce((product, length) => product * Math.max(length, 1), 1);
    if (![offset, item.size, count, ...shape].every(isSize))
      throw new RangeError(`the field ${name} has an impossible offset or shape`);
    const { size, read, write } = shape.reduceRight(arrayType, item);
    const whole = shape.length ? null : item;
    Object.assign(this, { name, offset, size, read: read.bind(whole), write: write.bind(whole) });
  }
}

const isSize = (value) => Number.isInteger(value) && value >= 0 && value <= LARGEST;

function arrayType(item, length) {
  return {
    size: item.size * length,
    read: (view, at) => Array.from({ length }, (_, i) => item.read(view, at + i * item.size)),
    write(view, at, values) {
      if (values.length !== length) throw new RangeError(`it takes ${length} values`);
      for (let i = 0; i < length; i++) item.write(view, at + i * item.size, values[i]);
    },
  };
}

function itemType(type) {
  const length = Number(type.slice(1));
  if (NUMBERS.has(type)) return numberType(type, length);
  if (type === "f2") return { size: 2, read: readHalf, write: writeHalf };
  if (type === "b1")
    return bytesType(
      1,
      ([byte]) => byte !== 0,
      (value) => [value ? 1 : 0],
    );
  if (type[0] === "V")
    return bytesType(
      length,
      (bytes) => bytes.slice(),
      (bytes) => bytes,
    );
  if (type[0] === "S") return bytesType(length, (bytes) => trimmed(decodeText(bytes)), encodeText);
  if (type[0] === "U") return bytesType(4 * length, decodeUtf32, encodeUtf32);
  throw new RangeError(`unknown type ${type}`);
}

/** Integers of 8 bytes are BigInts. */
function numberType(type, size) {
  const [get, set] = ["get", "set"].map((verb) => verb + NUMBERS.get(type));
  return {
    size,
    read: (view, at) => view[get](at, true),
    write(view, at, value) {
      if (!["number", "bigint", "boolean"].includes(typeof value))
        throw new TypeError("it takes a number");
      const number = type[0] !== "f" && size === 8 ? BigInt(value) : Number(value);
      view[set](at, number, true);
      if (type[0] !== "f" && view[get](at, true) !== number)
        throw new RangeError(`it takes a whole number of type ${type}`);
    },
  };
}

function bytesType(size, decode, encode) {
  const bytesAt = (view, at) => {
    if (at + size > view.byteLength) throw new RangeError("the message ends too soon");
    return new Uint8Array(view.buffer, view.byteOffset + at, size);
  };
  return {
    size,
    read: (view, at) => decode(bytesAt(view, at)),
    write(view, at, value) {
      const bytes = encode(value);
      if (!(bytes.length <= size)) throw new RangeError(`it takes at most ${size} bytes`);
      bytesAt(view, at).set(bytes);
    },
  };
}

function trimmed(text) {
  let end = text.length;
  while (text[end - 1] === "\0") end--;
  return text.slice(0, end);
}

function decodeUtf32(bytes) {
  const view = dataViewOf(bytes);
  const characters = Array.from({ length: bytes.length / 4 }, (_, i) => {
    const code = view.getUint32(4 * i, true);
    const isValid = code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    return String.fromCodePoint(isValid ? code : 0xfffd);
  });
  return trimmed(characters.join(""));
}

function encodeUtf32(text) {
  const characters = [...text];
  const bytes = new Uint8Array(4 * characters.length);
  characters.forEach((one, i) => dataViewOf(bytes).setUint32(4 * i, one.codePointAt(0), true));
  return bytes;
}

// DataView has half floats only from Node 24 on.
function readHalf(view, at) {
  const bits = view.getUint16(at, true);
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, bits & 1023];
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? 1024 + fraction : 2 * fraction) * 2 ** (exponent - 25);
}

function writeHalf(view, at, value) {
  const size = Math.abs(value);
  if (!(size < 65520)) throw new RangeError("it takes a number from -65504 to 65504");
  const exponent = Math.max(Math.floor(Math.log2(size)), -14);
  const bits = ((exponent + 14) << 10) + Math.round(size * 2 ** (10 - exponent));
  view.setUint16(at, (value < 0 ? 0x8000 : 0) | bits, true);
}
