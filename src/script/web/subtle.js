// crypto.subtle: digests, and HMAC with its keys.
const {
  INTERNAL, bytesOf, expose, isObject, needs, oneOf, onlyInternal, sequence, unsupported,
} = require('idl');

// The size of a block is that of a generated key.
const HASHES = {
  __proto__: null,
  'SHA-1': { jwk: 'HS1', blockBits: 512 },
  'SHA-256': { jwk: 'HS256', blockBits: 512 },
  'SHA-384': { jwk: 'HS384', blockBits: 1024 },
  'SHA-512': { jwk: 'HS512', blockBits: 1024 },
};
const FORMATS = ['raw', 'jwk', 'spki', 'pkcs8'];
const USAGES = ['encrypt', 'decrypt', 'sign', 'verify', 'deriveKey', 'deriveBits', 'wrapKey', 'unwrapKey'];
const OFFER = 'crypto.subtle has digest and HMAC, with SHA-1, SHA-256, SHA-384 and SHA-512';

const badData = (message) => new DOMException(message, 'DataError');

function nameOf(algorithm, known) {
  const name = isObject(algorithm) ? algorithm.name : `${algorithm}`;
  if (name === undefined) throw new TypeError('an algorithm must have a name');
  const upper = `${name}`.toUpperCase();
  if (!known.includes(upper)) throw unsupported(`the algorithm ${name}`, OFFER);
  return upper;
}

const hashOf = (algorithm) => nameOf(algorithm, Object.keys(HASHES));

let stateOf;

class CryptoKey {
  #state;
  #algorithm;
  #usages;

  constructor(key = undefined, state = undefined) {
    onlyInternal(key, 'CryptoKey');
    this.#state = state;
    this.#algorithm = { name: 'HMAC', hash: { name: state.hash }, length: state.bits };
    this.#usages = [...state.usages];
  }

  get type() { return 'secret'; }
  get extractable() { return this.#state.extractable; }
  get algorithm() { return this.#algorithm; }
  get usages() { return this.#usages; }

  static {
    stateOf = (key) => {
      if (isObject(key) && #state in key) return key.#state;
      throw new TypeError('the key must be a CryptoKey, as importKey gives');
    };
  }
}

// All that a key has but its secret. `bits` is undefined if the algorithm does not say.
function describeKey(algorithm, extractable, givenUsages) {
  const wanted = sequence(givenUsages, 'the usages').map((usage) => oneOf(usage, USAGES, 'a usage'));
  nameOf(algorithm, ['HMAC']);
  if (algorithm.hash === undefined) throw new TypeError('an HMAC key needs a hash, such as SHA-256');
  const hash = hashOf(algorithm.hash);
  const bits = algorithm.length === undefined ? undefined : Math.trunc(algorithm.length);
  if (bits !== undefined && !(bits >= 0 && bits < 2 ** 32)) {
    throw new TypeError('length must be a number of bits');
  }
  const usages = ['sign', 'verify'].filter((usage) => wanted.includes(usage));
  if (!usages.length || !wanted.every((usage) => usages.includes(usage))) {
    throw new DOMException('the usages of an HMAC key must be sign, verify or both', 'SyntaxError');
  }
  return { hash, bits, usages, extractable: !!extractable };
}

function secretOfJwk(jwk, { hash, usages, extractable }) {
  if (!isObject(jwk)) throw new TypeError('a JWK must be an object');
  const { kty, k, alg = HASHES[hash].jwk, use = 'sig', key_ops: allowed = usages, ext = true } = jwk;
  if (kty !== 'oct' || typeof k !== 'string') throw badData('the JWK must have the kty "oct", and a k');
  if (alg !== HASHES[hash].jwk) throw badData(`the alg of the JWK is not ${HASHES[hash].jwk}`);
  if (use !== 'sig' || !usages.every((usage) => allowed.includes(usage)) || (extractable && !ext)) {
    throw badData('the JWK does not allow that use');
  }
  try {
    return Uint8Array.fromBase64(k, { alphabet: 'base64url' });
  } catch {
    throw badData('the k of the JWK is not base64url');
  }
}

function checkFormat(format) {
  const name = oneOf(format, FORMATS, 'the format');
  if (name !== 'raw' && name !== 'jwk') throw unsupported(`the format ${name}`, 'an HMAC key is raw or jwk');
  return name;
}

function mac(algorithm, key, usage, data) {
  const { hash, secret, usages } = stateOf(key);
  const bytes = bytesOf(data, 'the data');
  nameOf(algorithm, ['HMAC']);
  if (!usages.includes(usage)) {
    throw new DOMException(`the usages of the key lack ${usage}`, 'InvalidAccessError');
  }
  return native.hmac(hash, secret, bytes);
}

class SubtleCrypto {
  constructor(key = undefined) {
    onlyInternal(key, 'SubtleCrypto');
  }

  async digest(algorithm, data) {
    const bytes = bytesOf(data, 'the data');
    return native.digest(hashOf(algorithm), bytes).buffer;
  }

  async importKey(format, data, algorithm, extractable, usages) {
    needs(arguments, 5, 'importKey');
    const key = describeKey(algorithm, extractable, usages);
    const secret = checkFormat(format) === 'raw' ? bytesOf(data, 'a raw key').slice() : secretOfJwk(data, key);
    const bits = key.bits ?? secret.length * 8;
    if (!secret.length) throw badData('the key is empty');
    if (Math.ceil(bits / 8) !== secret.length) throw badData('the key is not of the given length');
    return new CryptoKey(INTERNAL, { ...key, bits, secret });
  }

  async generateKey(algorithm, extractable, usages) {
    const key = describeKey(algorithm, extractable, usages);
    const bits = key.bits ?? HASHES[key.hash].blockBits;
    if (!bits) throw new DOMException('the length of a key cannot be zero', 'OperationError');
    const secret = new Uint8Array(Math.ceil(bits / 8));
    native.randomize(secret);
    return new CryptoKey(INTERNAL, { ...key, bits, secret });
  }

  async exportKey(format, key) {
    const { hash, secret, usages, extractable } = stateOf(key);
    const isRaw = checkFormat(format) === 'raw';
    if (!extractable) throw new DOMException('the key is not extractable', 'InvalidAccessError');
    if (isRaw) return secret.slice().buffer;
    const k = secret.toBase64({ alphabet: 'base64url', omitPadding: true });
    return { kty: 'oct', k, alg: HASHES[hash].jwk, key_ops: [...usages], ext: true };
  }

  async sign(algorithm, key, data) {
    return mac(algorithm, key, 'sign', data).buffer;
  }

  async verify(algorithm, key, signature, data) {
    const given = bytesOf(signature, 'the signature');
    return native.equalInConstantTime(given, mac(algorithm, key, 'verify', data));
  }
}

for (const name of ['encrypt', 'decrypt', 'deriveBits', 'deriveKey', 'wrapKey', 'unwrapKey']) {
  SubtleCrypto.prototype[name] = () => Promise.reject(unsupported(`crypto.subtle.${name}`, OFFER));
}

[CryptoKey, SubtleCrypto].forEach(expose);
return { CryptoKey, subtle: new SubtleCrypto(INTERNAL) };
