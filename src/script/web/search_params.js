// URLSearchParams.
const { expose, isObject, needs, unicode } = require('idl');
const { makeIterable, pairsFrom, sorted, valuesOf, withOnly, without } = require('pairs');
const { decodeForm } = require('percent');

let follow;

class URLSearchParams {
  #pairs;
  #onChange;

  constructor(init = '') {
    this.#pairs = isObject(init)
      ? pairsFrom(init, 'URLSearchParams').map((pair) => pair.map(unicode))
      : decodeForm(unicode(init).replace(/^\?/, ''));
  }

  #become(pairs) {
    this.#pairs = pairs;
    this.#onChange?.(pairs);
  }

  get size() { return this.#pairs.length; }

  append(name, value) {
    needs(arguments, 2, 'URLSearchParams.append');
    this.#pairs.push([unicode(name), unicode(value)]);
    this.#become(this.#pairs);
  }

  delete(name, value = undefined) {
    needs(arguments, 1, 'URLSearchParams.delete');
    const key = unicode(name);
    if (value === undefined) return this.#become(without(this.#pairs, key));
    const text = unicode(value);
    return this.#become(this.#pairs.filter((pair) => pair[0] !== key || pair[1] !== text));
  }

  get(name) {
    needs(arguments, 1, 'URLSearchParams.get');
    return valuesOf(this.#pairs, unicode(name))[0] ?? null;
  }

  getAll(name) {
    needs(arguments, 1, 'URLSearchParams.getAll');
    return valuesOf(this.#pairs, unicode(name));
  }

  has(name, value = undefined) {
    needs(arguments, 1, 'URLSearchParams.has');
    const values = valuesOf(this.#pairs, unicode(name));
    return value === undefined ? values.length > 0 : values.includes(unicode(value));
  }

  set(name, value) {
    needs(arguments, 2, 'URLSearchParams.set');
    this.#become(withOnly(this.#pairs, [unicode(name), unicode(value)]));
  }

  sort() {
    this.#become(sorted(this.#pairs));
  }

  toString() {
    return native.encodeForm(this.#pairs);
  }

  static {
    makeIterable(this, (params) => params.#pairs);

    // Makes `params` show a URL's query, and tell the URL of changes.
    follow = (params, query, onChange) => {
      params.#pairs = decodeForm(query ?? '');
      params.#onChange = onChange;
      return params;
    };
  }
}

expose(URLSearchParams);
return { URLSearchParams, follow };
