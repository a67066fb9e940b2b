// structuredClone.
const { isInterface, isObject, needs, options, sequence } = require('idl');

const ERRORS = { __proto__: null, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError };

const refuse = (what) => new DOMException(`${what} could not be cloned`, 'DataCloneError');

function define(object, name, value, enumerable) {
  Object.defineProperty(object, name, { value, enumerable, writable: true, configurable: true });
}

function copyMembers(from, to, clone) {
  for (const name of Object.keys(from)) {
    if (!Object.hasOwn(from, name)) continue; // A getter has deleted it.
    if (name in to) define(to, name, clone(from[name]), true);
    else to[name] = clone(from[name]);
  }
}

function copyBuffer(buffer) {
  if (buffer.detached) throw refuse('a detached ArrayBuffer');
  const { byteLength, maxByteLength, resizable } = buffer;
  const copy = new ArrayBuffer(byteLength, resizable ? { maxByteLength } : {});
  new Uint8Array(copy).set(new Uint8Array(buffer));
  return copy;
}

function copyInterface(value) {
  if (!(value instanceof Blob)) throw refuse(`an object of the class ${value[Symbol.toStringTag]}`);
  const { name, type, lastModified } = value;
  if (value instanceof File) return new File([value], name, { type, lastModified });
  return value.slice(0, Infinity, type);
}

function copyObject(value) {
  if (value instanceof ExactNumber) return new ExactNumber(`${value}`);
  if (JSON.isRawJSON(value)) return value;
  return isInterface(value) ? copyInterface(value) : {};
}

// The copy, without the values that it contains. `kind` is the engine's class, which cannot be faked.
function shellOf(value, kind, clone) {
  switch (kind) {
    case 'Object': return copyObject(value);
    case 'Array': return new Array(value.length);
    case 'Map': return new Map();
    case 'Set': return new Set();
    case 'Date': return new Date(value);
    case 'RegExp': return new RegExp(value.source, value.flags);
    case 'Boolean': case 'Number': case 'String': case 'BigInt': return Object(value.valueOf());
    case 'Error':
      return new (ERRORS[value.name] ?? Error)(Object.hasOwn(value, 'message') ? value.message : undefined);
    case 'DOMException': return new DOMException(value.message, value.name);
    case 'ArrayBuffer': return copyBuffer(value);
    case 'DataView': return new DataView(clone(value.buffer), value.byteOffset, value.byteLength);
    default:
      if (!ArrayBuffer.isView(value)) throw refuse(`an object of the class ${kind}`);
      return new globalThis[kind](clone(value.buffer), value.byteOffset, value.length);
  }
}

function fill(copy, value, kind, clone) {
  if (kind === 'Map') {
    for (const [key, item] of [...value]) copy.set(clone(key), clone(item));
  } else if (kind === 'Set') {
    for (const item of [...value]) copy.add(clone(item));
  } else if (kind === 'Error' || kind === 'DOMException') {
    if (typeof value.stack === 'string') define(copy, 'stack', value.stack, false);
    if (Object.hasOwn(value, 'cause')) define(copy, 'cause', clone(value.cause), false);
  } else if (kind === 'Array' || Object.getPrototypeOf(copy) === Object.prototype) {
    copyMembers(value, copy, clone);
  }
}

function structuredClone(root, init = undefined) {
  needs(arguments, 1, 'structuredClone');
  const { transfer = [] } = options(init, 'structuredClone');
  const moved = sequence(transfer, 'transfer');
  if (!moved.every(isObject)) throw new TypeError('transfer must hold objects');
  const isMovable = (buffer, at) =>
    buffer instanceof ArrayBuffer && !buffer.detached && moved.indexOf(buffer) === at;
  if (!moved.every(isMovable)) {
    throw new DOMException('only an ArrayBuffer can be transferred, once', 'DataCloneError');
  }

  const copies = new Map();
  const clone = (value) => {
    if (typeof value === 'function' || typeof value === 'symbol') throw refuse(`a ${typeof value}`);
    if (typeof value !== 'object' || value === null) return value;
    if (copies.has(value)) return copies.get(value);
    const kind = native.classOf(value);
    const copy = shellOf(value, kind, clone);
    copies.set(value, copy);
    fill(copy, value, kind, clone);
    return copy;
  };
  const copy = clone(root);
  for (const buffer of moved) buffer.transfer(0);
  return copy;
}

return { structuredClone };
