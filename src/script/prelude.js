// Runs once in each runtime. It adds the globals, then freezes all that scripts share, so that no
// call can leave anything behind for the next.
//
// Like the files in web/, it is the body of a strict function, and returns what it exports. All get
// `native` (js_natives.h), and those files also what `require` passes them.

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

// All that waits to be frozen. Freezing spreads to whatever a script could reach from there.
const unfrozen = [];
const share = (...values) => unfrozen.push(...values);

function freeze(...values) {
  share(...values);
  native.freeze(unfrozen);
  unfrozen.length = 0;
}

// A frozen prototype forbids assigning to the same name on its heirs, as in `this.name = ...` in
// an error's constructor, or `counts[word] = 1` when the word is "constructor". A setter allows it.
function allowOverrides(prototype, names = Object.getOwnPropertyNames(prototype)) {
  for (const name of names) {
    const { value, writable, configurable } = Object.getOwnPropertyDescriptor(prototype, name);
    if (!writable || !configurable) continue;
    share(value);
    const access = native.overridable(name, value);
    Object.defineProperty(prototype, name, { get: access, set: access });
  }
}

// Most scripts use none of the web's globals, so each file is run when it is first needed. None may
// keep anything from a call, and one that is cut short is run again.
const loaded = { __proto__: null };

function require(file) {
  if (loaded[file]) return loaded[file];
  const exports = native.load(file)(native, require, share, allowOverrides, ExactNumber);
  freeze(exports);
  return (loaded[file] = exports);
}

const FILES = {
  AbortController: 'abort', AbortSignal: 'abort', Blob: 'blob', File: 'blob', CryptoKey: 'subtle',
  Event: 'events', EventTarget: 'events', FormData: 'form_data', Headers: 'headers',
  Request: 'request', Response: 'response', TextDecoder: 'encoding', TextEncoder: 'encoding',
  URL: 'url', URLSearchParams: 'search_params', clearInterval: 'timers', clearTimeout: 'timers',
  setInterval: 'timers', setTimeout: 'timers', console: 'console', crypto: 'crypto', fetch: 'fetch',
  structuredClone: 'clone',
};
for (const name in FILES) {
  Object.defineProperty(globalThis, name, { get: () => require(FILES[name])[name] });
}

// The host must know which promises a combinator has given up on, to tell a fetch that lost a race
// from one that was never awaited.
for (const name of ['all', 'allSettled', 'any', 'race']) {
  const combine = Promise[name];
  Promise[name] = {
    [name](iterable) {
      const inputs = [];
      const combined = combine.call(this, noting(this, iterable, inputs));
      native.noteInputs(combined, inputs);
      return combined;
    },
  }[name];
}

function* noting(type, iterable, inputs) {
  for (const item of iterable) {
    const input = type.resolve(item);
    inputs.push(input);
    yield input;
  }
}

// These can take seconds over strings that are too small to have moved the script off the loop.
for (const name of ['includes', 'indexOf', 'lastIndexOf', 'replace', 'replaceAll', 'split']) {
  String.prototype[name] = native.paceSearch(String.prototype[name], name);
}

// A long array of the data is a proxy, through which these would be up to fifty times as slow.
for (const name of ['concat', 'includes', 'indexOf', 'join', 'lastIndexOf', 'reverse', 'shift', 'slice', 'splice', 'unshift']) {
  Array.prototype[name] = native.bypassProxy(Array.prototype[name], name);
}

// These would hold state, or run code, beyond the call that set them.
delete globalThis.FinalizationRegistry;
delete globalThis.WeakRef;
delete Error.prepareStackTrace;
delete Error.stackTraceLimit;

// This prototype is an error itself. Frozen or not, it keeps the stack of whoever first throws it.
try {
  throw DOMException.prototype;
} catch {
  // That was us.
}

for (const type of [Object, Function, Error, AggregateError, EvalError, RangeError, ReferenceError,
  SyntaxError, TypeError, URIError]) {
  allowOverrides(type.prototype);
}
allowOverrides(Date.prototype, ['toJSON', 'toString', 'valueOf']);
allowOverrides(Array.prototype, ['toString']);

// The samples lead to the built-in prototypes that no global names.
freeze(globalThis, ExactNumber,
  [].values(), ''[Symbol.iterator](), new Map().keys(), new Set().keys(), ''.matchAll(/x/g),
  [].values().map(String), Iterator.from({ next() {} }), Iterator.concat?.(), Iterator.zip?.([]),
  function* () {}, async function () {}, async function* () {});

// QuickJS forgets a layout of members with the last object that has it. These keep the layouts that
// every call passes through on its way to a function and a result.
const budding = (members) => Object.create(Function.prototype, members);
const shapes = [{}, { data: 0 }, budding(), budding({ length: { value: 0, configurable: true } }), () => {}, function () {}];

return {
  ExactNumber, link, shapes, rawJson: JSON.rawJSON('0'), domException: new DOMException(),
  toStringTag: Symbol.toStringTag,
};
