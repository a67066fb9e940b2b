// Event and EventTarget. There is no tree, so an event is only ever at its target.
const { expose, isObject, needs, options } = require('idl');

const AT_TARGET = 2;

let stateOf, hasListeners;

class Event {
  #state;

  constructor(type, init = undefined) {
    needs(arguments, 1, 'Event');
    const { bubbles, cancelable, composed } = options(init, 'Event');
    this.#state = {
      type: `${type}`, bubbles: !!bubbles, cancelable: !!cancelable, composed: !!composed,
      target: null, currentTarget: null, defaultPrevented: false, isTrusted: false,
      timeStamp: performance.now(), stopped: false,
    };
  }

  get type() { return this.#state.type; }
  get bubbles() { return this.#state.bubbles; }
  get cancelable() { return this.#state.cancelable; }
  get composed() { return this.#state.composed; }
  get target() { return this.#state.target; }
  get currentTarget() { return this.#state.currentTarget; }
  get defaultPrevented() { return this.#state.defaultPrevented; }
  get isTrusted() { return this.#state.isTrusted; }
  get timeStamp() { return this.#state.timeStamp; }
  get eventPhase() { return this.#state.currentTarget ? AT_TARGET : 0; }

  composedPath() {
    return this.#state.currentTarget ? [this.#state.currentTarget] : [];
  }

  preventDefault() {
    this.#state.defaultPrevented = this.#state.cancelable;
  }

  stopPropagation() {}

  stopImmediatePropagation() {
    this.#state.stopped = true;
  }

  static {
    stateOf = (event) => (isObject(event) && #state in event ? event.#state : undefined);
  }
}

// What a listener throws must not keep the others from running. It fails the call afterwards.
function notify(callback, target, event) {
  try {
    if (typeof callback === 'function') callback.call(target, event);
    else callback.handleEvent(event);
  } catch (error) {
    queueMicrotask(() => {
      throw error;
    });
  }
}

const flagsOf = (given) => (isObject(given) ? given : { capture: given });

class EventTarget {
  #listeners = new Set();

  #find(type, callback, capture) {
    return this.#listeners.values().find((one) =>
      one.type === type && one.callback === callback && one.capture === capture);
  }

  addEventListener(type, callback, flags = undefined) {
    needs(arguments, 2, 'addEventListener');
    const { capture, once, signal } = flagsOf(flags);
    if (signal !== undefined) require('abort').checkSignal(signal);
    if (callback === null || callback === undefined) return;
    if (!isObject(callback)) throw new TypeError('a listener must be a function, or have handleEvent');
    const listener = { type: `${type}`, callback, capture: !!capture, once: !!once };
    if (signal?.aborted || this.#find(listener.type, callback, listener.capture)) return;
    this.#listeners.add(listener);
    if (signal) require('abort').onAbort(signal, () => this.#listeners.delete(listener));
  }

  removeEventListener(type, callback, flags = undefined) {
    needs(arguments, 2, 'removeEventListener');
    this.#listeners.delete(this.#find(`${type}`, callback, !!flagsOf(flags).capture));
  }

  dispatchEvent(event) {
    const state = stateOf(event);
    if (!state) throw new TypeError('dispatchEvent needs an Event');
    if (state.currentTarget) throw new DOMException('the event is being dispatched', 'InvalidStateError');
    state.target = state.currentTarget = this;
    for (const capture of [true, false]) {
      for (const listener of [...this.#listeners]) {
        if (state.stopped || listener.type !== state.type || listener.capture !== capture) continue;
        if (!this.#listeners.has(listener)) continue;
        if (listener.once) this.#listeners.delete(listener);
        notify(listener.callback, this, event);
      }
    }
    state.currentTarget = null;
    state.stopped = false;
    return !state.defaultPrevented;
  }

  static {
    hasListeners = (target) => target.#listeners.size > 0;
  }
}

function fire(target, type) {
  const event = new Event(type);
  stateOf(event).isTrusted = true;
  EventTarget.prototype.dispatchEvent.call(target, event);
}

[Event, EventTarget].forEach(expose);
return { Event, EventTarget, fire, hasListeners };
