// The host keeps the timers, since they belong to one call.

function start(callback, delay, args, repeats) {
  if (typeof callback !== 'function') throw new TypeError('a timer needs a function to call');
  // As on the web, a delay that does not fit 32 bits wraps around.
  return native.startTimer(() => callback(...args), Math.max(delay | 0, 0), repeats);
}

const setTimeout = (callback, delay = 0, ...args) => start(callback, delay, args, false);
const setInterval = (callback, delay = 0, ...args) => start(callback, delay, args, true);
const clearTimeout = (id = 0) => native.stopTimer(id | 0);
const clearInterval = (id = 0) => clearTimeout(id);

return { clearInterval, clearTimeout, setInterval, setTimeout };
