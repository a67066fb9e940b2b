// `crypto`. Its `subtle` is a file of its own, since most scripts want only a UUID.
const { INTERNAL, bytesOf, expose, onlyInternal } = require('idl');

const MAX_RANDOM_BYTES = 65536;

function comparable(value) {
  if (typeof value !== 'string') return bytesOf(value, 'what is not a string');
  const { TextEncoder } = require('encoding');
  return new TextEncoder().encode(value);
}

class Crypto {
  constructor(key = undefined) {
    onlyInternal(key, 'Crypto');
  }

  get subtle() { return require('subtle').subtle; }

  randomUUID() {
    return native.randomUUID();
  }

  // Not the web's. Its time tells nothing of where two secrets of one length differ.
  timingSafeEqual(a, b) {
    return native.equalInConstantTime(comparable(a), comparable(b));
  }

  getRandomValues(array) {
    if (!ArrayBuffer.isView(array)) throw new TypeError('getRandomValues needs a typed array');
    if (!/Int|Uint/.test(native.classOf(array))) {
      throw new DOMException('getRandomValues needs an array of integers', 'TypeMismatchError');
    }
    if (array.byteLength > MAX_RANDOM_BYTES) {
      throw new DOMException(`getRandomValues fills at most ${MAX_RANDOM_BYTES} bytes`, 'QuotaExceededError');
    }
    native.randomize(bytesOf(array));
    return array;
  }
}

expose(Crypto);
return { crypto: new Crypto(INTERNAL) };
