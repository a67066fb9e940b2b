// AbortController and AbortSignal.
const { EventTarget, fire, hasListeners } = require('events');
const { INTERNAL, expose, isObject, needs, onlyInternal, sequence } = require('idl');

const defaultReason = () => new DOMException('This operation was aborted', 'AbortError');

let abort, checkSignal, onAbort;

class AbortSignal extends EventTarget {
  #reason; // Undefined until it is aborted.
  #steps = new Set(); // Ours. They run before any listener.
  #sources; // For a signal of `any`: those that it follows, none of which is one itself.
  #followers = [];
  #handler = null;
  #callHandler = (event) => this.#handler.call(this, event);

  constructor(key = undefined) {
    onlyInternal(key, 'AbortSignal');
    super();
  }

  static abort(reason = defaultReason()) {
    const signal = new AbortSignal(INTERNAL);
    signal.#reason = reason;
    return signal;
  }

  static timeout(milliseconds) {
    needs(arguments, 1, 'AbortSignal.timeout');
    const delay = Math.trunc(milliseconds);
    if (!(delay >= 0 && delay <= Number.MAX_SAFE_INTEGER)) {
      throw new TypeError('AbortSignal.timeout needs a number of milliseconds that is not negative');
    }
    const signal = new AbortSignal(INTERNAL);
    // Made now, so that it names the line that set the timeout.
    const reason = new DOMException('The operation was aborted due to timeout', 'TimeoutError');
    const isHeard = () => hasListeners(signal) || signal.#followers.some(hasListeners);
    native.startTimer(() => abort(signal, reason), delay, false, isHeard);
    return signal;
  }

  static any(signals) {
    const given = sequence(signals, 'the argument of AbortSignal.any').map(checkSignal);
    const signal = new AbortSignal(INTERNAL);
    signal.#reason = given.find((one) => one.#reason !== undefined)?.#reason;
    if (signal.#reason !== undefined) return signal;
    signal.#sources = [...new Set(given.flatMap((one) => one.#sources ?? one))];
    for (const source of signal.#sources) source.#followers.push(signal);
    return signal;
  }

  get aborted() { return this.#reason !== undefined; }
  get reason() { return this.#reason; }
  get onabort() { return this.#handler; }

  set onabort(handler) {
    this.#handler = typeof handler === 'function' ? handler : null;
    if (this.#handler) super.addEventListener('abort', this.#callHandler);
    else super.removeEventListener('abort', this.#callHandler);
  }

  throwIfAborted() {
    if (this.#reason !== undefined) throw this.#reason;
  }

  static {
    // All of them count as aborted before the first listener hears of it.
    abort = (source, reason) => {
      const signals = [source, ...source.#followers].filter((one) => one.#reason === undefined);
      for (const signal of signals) signal.#reason = reason;
      for (const signal of signals) {
        for (const step of signal.#steps) step(reason);
        signal.#steps.clear();
        fire(signal, 'abort');
      }
    };

    checkSignal = (signal) => {
      if (isObject(signal) && #steps in signal) return signal;
      throw new TypeError('a signal must be an AbortSignal, such as the `signal` of an AbortController');
    };

    // Gives a function that takes the step back.
    onAbort = (signal, step) => {
      signal.#steps.add(step);
      return () => signal.#steps.delete(step);
    };
  }
}

class AbortController {
  #signal = new AbortSignal(INTERNAL);

  get signal() { return this.#signal; }

  abort(reason = defaultReason()) {
    abort(this.#signal, reason);
  }
}

[AbortSignal, AbortController].forEach(expose);
return { AbortController, AbortSignal, checkSignal, onAbort };
