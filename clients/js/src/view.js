// The entities that a player sees, kept up to date from the operations in each DELTA.

import { RecordType } from "./records.js";

const [MOVE, CHANGE, ENTER] = [0, 1, 2];
const REMEMBERED_MOVES = 4;

/** An avatar or other entity in view. */
class Entity {
  x = 0;
  y = 0;
  fields = {};
  #moves = []; // for each recent move, newest first: the tick at which it ended, and its start

  constructor(id, kind) {
    Object.assign(this, { id, kind });
  }

  beginMove(tick) {
    if (this.#moves.unshift([tick, this.x, this.y]) > REMEMBERED_MOVES) this.#moves.pop();
  }

  /** Where it was at a recent time. A move beyond `longestStep` shows as a jump. */
  positionAt(tick, longestStep) {
    let { x, y } = this;
    for (const [ended, fromX, fromY] of this.#moves) {
      const left = ended - tick;
      if (left <= 0) break;
      if (left < 1 && Math.hypot(x - fromX, y - fromY) <= longestStep)
        return { x: x + (fromX - x) * left, y: y + (fromY - y) * left };
      [x, y] = [fromX, fromY];
    }
    return { x, y };
  }
}

/** What a player sees. An entity stays the same object across a resume. */
export class View {
  me = null;
  entities = new Map();
  #slots = new Map(); // by handle: the entity, its type, and its position in steps
  #resuming = false;
  #own;
  #kinds;
  #position;
  #precision;

  /** Whether the present connection has sent its first view. */
  get hasView() {
    return this.#slots.size > 0;
  }

  /** Takes the game's types. The next DELTA holds the whole view. */
  startConnection({ own, kinds, position, precision }) {
    if (!["varint", "f4", "f8"].includes(position)) throw new RangeError("unknown position type");
    this.#own = new RecordType(own);
    this.#kinds = kinds.map((kind) => new RecordType(kind));
    [this.#position, this.#precision] = [position, precision];
    [this.#slots, this.#resuming] = [new Map(), true];
  }

  /** Applies the reader's operations. Returns who entered and left, and which fields changed. */
  apply(reader, tick) {
    const changes = { entered: [], changed: new Map(), left: [] };
    while (!reader.done) {
      const operation = reader.varint();
      const [handle, code] = [Math.floor(operation / 4), operation % 4];
      const slot = this.#slots.get(handle);
      if (Boolean(slot) === (code === ENTER)) throw new RangeError(`handle ${handle} is misused`);
      if (code === ENTER) {
        this.#enter(handle, reader, changes);
      } else if (code === MOVE) {
        slot.entity.beginMove(tick);
        this.#readPosition(slot, reader);
        noteChange(changes, slot.entity, ["x", "y"]);
      } else if (code === CHANGE) {
        const bits = reader.bytes(Math.ceil(slot.type.fields.length / 8));
        const fields = slot.type.fields.filter((_, i) => (bits[i >> 3] >> (i % 8)) & 1);
        noteChange(changes, slot.entity, readFields(slot.entity, fields, reader));
      } else {
        if (handle === 0) throw new RangeError("the player's own avatar cannot leave");
        this.#slots.delete(handle);
        this.#remove(slot.entity, changes);
      }
    }
    if (this.#resuming && this.hasView) {
      this.#resuming = false;
      const present = new Set([...this.#slots.values()].map(({ entity }) => entity));
      for (const entity of this.entities.values())
        if (!present.has(entity)) this.#remove(entity, changes);
    }
    return changes;
  }

  #enter(handle, reader, changes) {
    const [kind, id] = [this.#kinds[reader.u8()], reader.u32()];
    let known = handle ? this.entities.get(id) : this.me;
    if (handle && known && !this.#resuming) throw new RangeError(`entity ${id} entered twice`);
    if (known && (known.id !== id || known.kind !== kind.name)) {
      if (handle) this.#remove(known, changes);
      known = null;
    }
    const entity = known ?? new Entity(id, kind.name);
    const slot = { entity, type: handle ? kind : this.#own, steps: [0, 0] };
    const before = valuesOf(entity);
    this.#readPosition(slot, reader);
    readFields(entity, slot.type.fields, reader);
    this.#slots.set(handle, slot);
    if (handle) this.entities.set(id, entity);
    else this.me = entity;
    if (known) {
      const differing = [...valuesOf(entity)].filter(([name, value]) => before.get(name) !== value);
      if (differing.length)
        noteChange(
          changes,
          entity,
          differing.map(([name]) => name),
        );
    } else if (handle) changes.entered.push(entity);
  }

  #remove(entity, changes) {
    this.entities.delete(entity.id);
    changes.left.push(entity);
  }

  #readPosition({ entity, steps }, reader) {
    const read = (axis) =>
      this.#position === "varint"
        ? (steps[axis] += reader.signedVarint()) * this.#precision
        : reader[this.#position]();
    [entity.x, entity.y] = [read(0), read(1)];
  }
}

function readFields(entity, fields, reader) {
  for (const field of fields)
    entity.fields[field.name] = field.read(reader.view, reader.skip(field.size));
  return fields.map(({ name }) => name);
}

function noteChange({ changed }, entity, names) {
  changed.set(entity, [...(changed.get(entity) ?? []), ...names]);
}

/** Each value as text, so that arrays and records can be compared. */
function valuesOf({ x, y, fields }) {
  const asText = (value) => JSON.stringify(value, (_, v) => (typeof v === "bigint" ? `${v}` : v));
  return new Map(Object.entries({ x, y, ...fields }).map(([name, value]) => [name, asText(value)]));
}
