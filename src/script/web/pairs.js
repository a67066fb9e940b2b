// Lists of [name, value], which Headers, URLSearchParams and FormData all are.
const { isObject, sequence } = require('idl');

// The pairs of an iterable, or the members of any other object.
function pairsFrom(init, what) {
  if (!isObject(init)) throw new TypeError(`${what} must be made from an object or a list of pairs`);
  if (init[Symbol.iterator] === undefined || init[Symbol.iterator] === null) return Object.entries(init);
  return sequence(init, what).map((item) => {
    const pair = sequence(item, `each entry of ${what}`);
    if (pair.length !== 2) throw new TypeError(`each entry of ${what} must be a name and a value`);
    return pair;
  });
}

const valuesOf = (pairs, name) => pairs.filter((pair) => pair[0] === name).map((pair) => pair[1]);

const without = (pairs, name) => pairs.filter((pair) => pair[0] !== name);

// The list with `pair` in the place of the first of its name, and with no other of that name.
function withOnly(pairs, pair) {
  const first = pairs.findIndex(([name]) => name === pair[0]);
  return without(pairs, pair[0]).toSpliced(first < 0 ? pairs.length : first, 0, pair);
}

// By name, in code units. Pairs of one name keep their order.
const sorted = (pairs) => pairs.toSorted(([a], [b]) => (a < b ? -1 : +(a > b)));

// `pairsOf` is asked at each step, so that an iterator sees changes.
function makeIterable({ prototype }, pairsOf) {
  function* walk(owner, pick) {
    for (let i = 0; i < pairsOf(owner).length; i++) yield pick(...pairsOf(owner)[i]);
  }
  const methods = {
    entries() {
      return walk(this, (name, value) => [name, value]);
    },
    keys() {
      return walk(this, (name) => name);
    },
    values() {
      return walk(this, (name, value) => value);
    },
    forEach(callback, self = undefined) {
      if (typeof callback !== 'function') throw new TypeError('forEach needs a function');
      for (const [name, value] of methods.entries.call(this)) callback.call(self, value, name, this);
    },
  };
  Object.assign(prototype, methods, { [Symbol.iterator]: methods.entries });
  share(walk); // Scripts can reach its prototype through an iterator.
}

return { makeIterable, pairsFrom, sorted, valuesOf, withOnly, without };
