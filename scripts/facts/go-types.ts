import { readFileSync } from 'node:fs';
import type { FieldType, StructType } from '../../src/core/kubelet/field-type.ts';

// Offsets in Go's runtime type descriptors on 64-bit machines, and its kind numbers.
const KIND = 23;
const ELEMENT = 48;
const MAP_VALUE = 56;
const STRUCT_FIELDS = 56;
const FIELD_SIZE = 24;
const KINDS = { pointer: 22, slice: 23, map: 21 };
const SCALAR_KINDS: Record<number, FieldType> = {
  1: 'bool',
  5: 'int32',
  6: 'int64',
  10: 'uint32',
  14: 'float64',
  24: 'string',
};
/** Structs with a JSON form of their own, by the names of their fields. */
const SPECIAL_STRUCTS: Record<string, FieldType> = {
  Duration: 'duration',
  'Duration,SerializeAsString': 'duration-or-nanoseconds',
  Time: 'time',
  Quantity: 'quantity',
  'i,d,s,Format': 'quantity',
};
const ELF = { relocations: 4, noBits: 8, relative: 8 };

interface Section {
  type: number;
  address: number;
  offset: number;
  size: number;
}

/** A 64-bit little-endian ELF file, read by virtual address. */
class Binary {
  readonly bytes: Buffer;
  private readonly loaded: Section[];
  private readonly relocated = new Map<number, number>();

  constructor(path: string) {
    this.bytes = readFileSync(path);
    const sections = Array.from({ length: this.bytes.readUInt16LE(0x3c) }, (_, index): Section => {
      const header = this.word(0x28) + index * 64;
      const [address, offset, size] = [16, 24, 32].map((field) => this.word(header + field));
      return { type: this.bytes.readUInt32LE(header + 4), address: address!, offset: offset!, size: size! };
    });
    this.loaded = sections.filter(({ address, type }) => address !== 0 && type !== ELF.noBits);
    for (const { offset, size } of sections.filter(({ type }) => type === ELF.relocations)) {
      for (let entry = offset; entry < offset + size; entry += 24) {
        if (this.word(entry + 8) === ELF.relative) this.relocated.set(this.word(entry), this.word(entry + 16));
      }
    }
  }

  word(offset: number): number {
    return Number(this.bytes.readBigUInt64LE(offset));
  }

  offsetOf(address: number): number {
    const section = this.loaded.find((s) => s.address <= address && address < s.address + s.size)!;
    return section.offset + address - section.address;
  }

  addressOf(offset: number): number {
    const section = this.loaded.find((s) => s.offset <= offset && offset < s.offset + s.size)!;
    return section.address + offset - section.offset;
  }

  pointerAt(address: number): number {
    return this.relocated.get(address) ?? this.word(this.offsetOf(address));
  }

  /** The address of the first pointer to `target`. */
  referenceTo(target: number): number {
    for (const [address, value] of this.relocated) if (value === target) return address;
    const pattern = Buffer.alloc(8);
    pattern.writeBigUInt64LE(BigInt(target));
    return this.addressOf(this.bytes.indexOf(pattern));
  }

  /** A string with its length in front, and the offset after it. */
  textAt(offset: number): [string, number] {
    const first = this.bytes[offset]!;
    const [length, start] =
      first < 128 ? [first, offset + 1] : [(first & 127) | (this.bytes[offset + 1]! << 7), offset + 2];
    return [this.bytes.toString('utf8', start, start + length), start + length];
  }
}

interface StructField {
  name: string;
  /** Empty for an inlined struct; absent for a field that is not serialised. */
  jsonName: string | undefined;
  type: number;
}

function structFields(binary: Binary, type: number): StructField[] {
  const first = binary.pointerAt(type + STRUCT_FIELDS);
  const count = binary.word(binary.offsetOf(type) + STRUCT_FIELDS + 8);
  return Array.from({ length: count }, (_, index) => {
    const field = first + index * FIELD_SIZE;
    const nameOffset = binary.offsetOf(binary.pointerAt(field));
    const [name, tagOffset] = binary.textAt(nameOffset + 1);
    const hasTag = (binary.bytes[nameOffset]! & 2) !== 0;
    const tag = hasTag ? binary.textAt(tagOffset)[0] : '';
    return { name, jsonName: /json:"([^",]*)/.exec(tag)?.[1], type: binary.pointerAt(field + 8) };
  });
}

function describe(binary: Binary, type: number): FieldType {
  const kind = binary.bytes[binary.offsetOf(type) + KIND]! & 31;
  const scalar = SCALAR_KINDS[kind];
  if (scalar) return scalar;
  if (kind === KINDS.slice) return [describe(binary, binary.pointerAt(type + ELEMENT))];
  if (kind === KINDS.map) return { '*': describe(binary, binary.pointerAt(type + MAP_VALUE)) };
  if (kind === KINDS.pointer) {
    const target = describe(binary, binary.pointerAt(type + ELEMENT));
    return typeof target === 'string' ? (`${target}?` as FieldType) : target;
  }

  const fields = structFields(binary, type);
  const special = SPECIAL_STRUCTS[fields.map(({ name }) => name).join(',')];
  if (special) return special;
  const members: Record<string, FieldType> = {};
  for (const { jsonName, type: memberType } of fields) {
    if (jsonName) members[jsonName] = describe(binary, memberType);
    else if (jsonName === '') Object.assign(members, describe(binary, memberType));
  }
  return members;
}

/** The fields of the v1beta1 KubeletConfiguration, from the type metadata that Go keeps in every binary. */
export function readConfigFields(kubelet: string): StructType {
  const binary = new Binary(kubelet);
  // EnableServer is the struct's second field, and no other struct has a field of that name and tag.
  const name = binary.bytes.indexOf('\x0cEnableServer\x1djson:"enableServer,omitempty"') - 1;
  const secondField = binary.referenceTo(binary.addressOf(name));
  const struct = binary.referenceTo(secondField - FIELD_SIZE) - STRUCT_FIELDS;
  return describe(binary, struct) as StructType;
}
