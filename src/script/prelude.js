// Runs once in each runtime. It adds the globals, then freezes all that scripts share, so that no
// call can leave anything behind for the next.
(function prelude(log, randomUUID) {
  'use strict';

  // A number that a double cannot hold. It computes as the nearest one, and keeps its digits.
  class ExactNumber {
    #digits;
    constructor(digits) {
      this.#digits = digits;
    }
    valueOf() {
      return Number(this.#digits);
    }
    toString() {
      return this.#digits;
    }
    toFixed(places) {
      return this.valueOf().toFixed(places);
    }
    toJSON() {
      return JSON.rawJSON(this.#digits);
    }
  }

  function exportAll(theirs, ours) {
    for (const name of Object.keys(theirs)) {
      if (name === 'default' || name in ours) continue;
      Object.defineProperty(ours, name, { enumerable: true, get: () => theirs[name] });
    }
  }

  // Gives a function that runs the modules afresh, and returns the exports of the first.
  const link = (modules) => () => {
    const started = [];
    const late = [];
    const run = (index) => {
      if (started[index]) return started[index];
      const [body, ...imports] = modules[index];
      const imported = [];
      return body((exports, binders) => {
        started[index] = exports;
        for (const [module, exportsAll] of imports) {
          imported.push(run(module));
          if (exportsAll) exportAll(imported.at(-1), exports);
        }
        for (const bind of binders) {
          try {
            bind();
          } catch {
            late.push(bind); // In a cycle of imports, its value does not exist yet.
          }
        }
      }, imported);
    };
    const exports = run(0);
    for (const bind of late) bind();
    return exports;
  };

  function show(value) {
    if (typeof value !== 'object' || value instanceof Error) return String(value);
    try {
      return JSON.stringify(value);
    } catch {
      return Object.prototype.toString.call(value);
    }
  }

  const logger = (level) => (...values) => log(level, values.map(show).join(' '));
  globalThis.console = {
    debug: logger('debug'),
    log: logger('info'),
    info: logger('info'),
    dir: logger('info'),
    table: logger('info'),
    trace: logger('debug'),
    warn: logger('warning'),
    error: logger('error'),
  };
  globalThis.crypto = { randomUUID };

  // These would hold state, or run code, beyond the call that set them.
  delete globalThis.FinalizationRegistry;
  delete globalThis.WeakRef;
  delete Error.prepareStackTrace;
  delete Error.stackTraceLimit;

  // A frozen prototype forbids assigning to the same name on its heirs, as in `this.name = ...` in
  // an error's constructor, or `counts[word] = 1` when the word is "constructor". A setter allows it.
  function allowOverrides(prototype, names = Object.getOwnPropertyNames(prototype)) {
    for (const name of names) {
      const { value, writable, configurable } = Object.getOwnPropertyDescriptor(prototype, name);
      if (!writable || !configurable) continue;
      shared.add(value);
      Object.defineProperty(prototype, name, {
        get: () => value,
        set(own) {
          const plain = { value: own, writable: true, enumerable: true, configurable: true };
          Object.defineProperty(this, name, plain);
        },
      });
    }
  }

  // The samples lead to the built-in prototypes that no global names.
  const samples = [
    [].values(), ''[Symbol.iterator](), new Map().keys(), new Set().keys(), ''.matchAll(/x/g),
    [].values().map(String), Iterator.from({ next() {} }), Iterator.concat?.(), Iterator.zip?.([]),
    function* () {}, async function () {}, async function* () {},
  ];
  const shared = new Set([globalThis, ExactNumber, ...samples]);
  for (const type of [Object, Function, Error, AggregateError, EvalError, RangeError,
    ReferenceError, SyntaxError, TypeError, URIError]) {
    allowOverrides(type.prototype);
  }
  allowOverrides(Date.prototype, ['toJSON', 'toString', 'valueOf']);
  allowOverrides(Array.prototype, ['toString']);
  for (const object of shared) {
    if (Object(object) !== object) continue;
    shared.add(Object.getPrototypeOf(object));
    for (const name of Reflect.ownKeys(object)) {
      const { value, get, set } = Object.getOwnPropertyDescriptor(object, name);
      shared.add(value).add(get).add(set);
    }
    Object.freeze(object);
  }
  shared.clear();

  return { ExactNumber, link, rawSample: JSON.rawJSON('0') };
})
