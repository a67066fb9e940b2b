// Headers. No message quotes a value, which is often a credential.
const { expose, needs } = require('idl');
const { makeIterable, pairsFrom, sorted, valuesOf, withOnly, without } = require('pairs');

// `pairsOf` gives the list as iterators do. `headersOver` makes Headers of a list that is valid.
let pairsOf, headersOver, copyOf;

const isToken = (text) => /^[\w!#$%&'*+.^`|~-]+$/.test(text);

function checkName(value) {
  const name = `${value}`;
  if (!isToken(name)) throw new TypeError(`"${name}" is not a valid name for a header`);
  return name.toLowerCase();
}

function checkPair(givenName, givenValue) {
  const name = checkName(givenName);
  const value = /[^\t\n\r ](?:.*[^\t\n\r ])?/s.exec(`${givenValue}`)?.[0] ?? '';
  if (/[\0\n\r\u0100-\uffff]/.test(value)) {
    throw new TypeError(`the header "${givenName}" holds a line break, a NUL or a character beyond Latin-1`);
  }
  return [name, value];
}

// The values of one name become one, but for cookies, which may hold commas themselves.
function combined(pairs) {
  const list = [];
  for (const [name, value] of sorted(pairs)) {
    if (name === list.at(-1)?.[0] && name !== 'set-cookie') list.at(-1)[1] += `, ${value}`;
    else list.push([name, value]);
  }
  return list;
}

class Headers {
  #pairs; // Names are in lower case.
  #shown; // As iterators give them, until the next change.
  #immutable = false;

  constructor(init = undefined) {
    this.#pairs = init === undefined ? [] : pairsFrom(init, 'Headers').map((pair) => checkPair(...pair));
  }

  #beforeChange() {
    if (this.#immutable) throw new TypeError('these headers are immutable: copy them with new Headers()');
    this.#shown = undefined;
  }

  append(name, value) {
    needs(arguments, 2, 'Headers.append');
    const pair = checkPair(name, value);
    this.#beforeChange();
    this.#pairs.push(pair);
  }

  delete(name) {
    needs(arguments, 1, 'Headers.delete');
    const key = checkName(name);
    this.#beforeChange();
    this.#pairs = without(this.#pairs, key);
  }

  get(name) {
    needs(arguments, 1, 'Headers.get');
    const values = valuesOf(this.#pairs, checkName(name));
    return values.length ? values.join(', ') : null;
  }

  getSetCookie() {
    return valuesOf(this.#pairs, 'set-cookie');
  }

  has(name) {
    needs(arguments, 1, 'Headers.has');
    return valuesOf(this.#pairs, checkName(name)).length > 0;
  }

  set(name, value) {
    needs(arguments, 2, 'Headers.set');
    const pair = checkPair(name, value);
    this.#beforeChange();
    this.#pairs = withOnly(this.#pairs, pair);
  }

  static {
    pairsOf = (headers) => (headers.#shown ??= combined(headers.#pairs));
    makeIterable(this, pairsOf);

    headersOver = (pairs, immutable) => {
      const headers = new Headers();
      headers.#pairs = pairs;
      headers.#immutable = immutable;
      return headers;
    };

    copyOf = (headers) => headersOver([...headers.#pairs], headers.#immutable);
  }
}

expose(Headers);
return { Headers, copyOf, headersOver, isToken, pairsOf };
