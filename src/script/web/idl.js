// What the web's interfaces have in common: how they convert arguments, and how they look.

const interfaces = new WeakSet();

// Lets our own code past a constructor that scripts may not call.
const INTERNAL = Symbol('internal');

const isObject = (value) => Object(value) === value;

// Text without lone surrogates, which UTF-8 cannot hold.
const unicode = (value) => `${value}`.toWellFormed();

const lowerAscii = (text) => text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());

function needs(given, count, what) {
  if (given.length < count) {
    throw new TypeError(`${what} needs ${count} argument${count > 1 ? 's' : ''}`);
  }
}

function onlyInternal(key, name) {
  if (key !== INTERNAL) throw new TypeError(`Illegal constructor: a script cannot make a ${name}`);
}

function options(value, what) {
  if (value === undefined || value === null) return {};
  if (!isObject(value)) throw new TypeError(`the options of ${what} must be an object`);
  return value;
}

function sequence(value, what) {
  if (!isObject(value) || typeof value[Symbol.iterator] !== 'function') {
    throw new TypeError(`${what} must be an array or another iterable`);
  }
  return [...value];
}

function oneOf(value, allowed, what) {
  const word = `${value}`;
  if (!allowed.includes(word)) throw new TypeError(`${what} must be one of: ${allowed.join(', ')}`);
  return word;
}

// A view of the same memory, or undefined for what is neither a buffer nor a view of one.
function viewOf(value) {
  const isView = ArrayBuffer.isView(value);
  if (!isView && !(value instanceof ArrayBuffer)) return undefined;
  if ((isView ? value.buffer : value).detached) return new Uint8Array();
  return isView ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength) : new Uint8Array(value);
}

function bytesOf(value, what) {
  const bytes = viewOf(value);
  if (!bytes) throw new TypeError(`${what} must be an ArrayBuffer or a view of one, such as TextEncoder gives`);
  return bytes;
}

// Without the byte order mark of UTF-8.
const withoutMark = (bytes) =>
  (bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? bytes.subarray(3) : bytes);

function concat(chunks) {
  const joined = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  let at = 0;
  for (const chunk of chunks) {
    joined.set(chunk, at);
    at += chunk.length;
  }
  return joined;
}

const unsupported = (what, advice) =>
  new DOMException(`${what} is not supported in scripts: ${advice}`, 'NotSupportedError');

// Gives a class the name and the enumerable members that an interface has.
function expose({ name, prototype }) {
  for (const member of Object.getOwnPropertyNames(prototype)) {
    if (member !== 'constructor') Object.defineProperty(prototype, member, { enumerable: true });
  }
  Object.defineProperty(prototype, Symbol.toStringTag, { value: name });
  allowOverrides(prototype);
  interfaces.add(prototype);
}

function isInterface(object) {
  const prototype = Object.getPrototypeOf(object);
  return prototype !== null && (interfaces.has(prototype) || isInterface(prototype));
}

return {
  INTERNAL, bytesOf, concat, expose, isInterface, isObject, lowerAscii, needs, oneOf, onlyInternal,
  options, sequence, unicode, unsupported, viewOf, withoutMark,
};
