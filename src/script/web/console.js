// `console`. Each call is one line of the server's log, with data shown as JSON.

const MAX_DEPTH = 12;
const MAX_ITEMS = 200; // A line of the log is cut short anyway.

// Secrets go first, since the log would not know one that has been escaped.
const quote = (text) => JSON.stringify(native.redact(text));

function showError(error, show) {
  return Object.hasOwn(error, 'cause') ? `${error} (cause: ${show(error.cause)})` : `${error}`;
}

// An object of a class such as Response keeps its data behind getters.
function namesOf(object, tag) {
  if (!tag) return Object.keys(object);
  const names = [];
  for (const name in object) if (name !== 'body' && typeof object[name] !== 'function') names.push(name);
  return names;
}

function showObject(object, show) {
  if (object instanceof Error) return showError(object, show);
  if (JSON.isRawJSON(object)) return object.rawJSON;
  if (typeof object.toJSON === 'function') return show(object.toJSON());
  if (object instanceof RegExp) return `${object}`;
  const tag = object[Symbol.toStringTag];
  const prefix = tag ? `${tag} ` : '';
  // An iterator is not a collection: showing it would use it up.
  if (Symbol.iterator in object && !('next' in object)) {
    return `${prefix}[${Iterator.from(object).take(MAX_ITEMS).map(show).toArray()}]`;
  }
  const names = namesOf(object, tag).filter((name) => object[name] !== undefined).slice(0, MAX_ITEMS);
  return `${prefix}{${names.map((name) => `${quote(name)}:${show(object[name])}`)}}`;
}

function inspect(value, outer = []) {
  if (typeof value === 'string') return quote(value);
  if (typeof value === 'function') return `[function ${value.name}]`;
  if (typeof value !== 'object' || value === null) return String(value);
  if (outer.includes(value)) return '[circular]';
  if (outer.length === MAX_DEPTH) return '[...]';
  try {
    return showObject(value, (inner) => inspect(inner, [...outer, value]));
  } catch {
    return '[unreadable]';
  }
}

const plain = (value) => (typeof value === 'string' ? value : inspect(value));
const numeric = (parse) => (value) => (typeof value === 'symbol' ? NaN : parse(plain(value)));

const SPECIFIERS = {
  s: plain, d: numeric(parseInt), i: numeric(parseInt), f: numeric(parseFloat), o: inspect, O: inspect,
  j: inspect, c: () => '',
};

function format(values) {
  if (typeof values[0] !== 'string' || values.length === 1) return values.map(plain).join(' ');
  const rest = values.slice(1);
  const first = values[0].replace(/%([%sdifoOjc])/g, (all, letter) => {
    if (letter === '%') return '%';
    return rest.length ? SPECIFIERS[letter](rest.shift()) : all;
  });
  return [first, ...rest.map(plain)].join(' ');
}

// Counters, clocks and groups last for one call.
const state = () => (native.callState().console ??= { counts: new Map(), clocks: new Map(), depth: 0 });

const logger = (level) => (...values) => native.log(level, '  '.repeat(state().depth) + format(values));
const [debug, info, warn, error] = ['debug', 'info', 'warning', 'error'].map(logger);

function timeLog(label = 'default', ...values) {
  const began = state().clocks.get(`${label}`);
  if (began === undefined) warn('%s: no such timer', label);
  else info('%s: %s ms', label, (performance.now() - began).toFixed(3), ...values);
}

function group(...values) {
  if (values.length) info(...values);
  state().depth++;
}

const console = {
  debug, info, warn, error, group, timeLog,
  log: info,
  dirxml: info,
  trace: debug,
  groupCollapsed: group,
  dir: (value) => info(inspect(value)),
  table: (value) => info(inspect(value)),
  clear() {},
  assert(condition, ...values) {
    if (!condition) error(values.length ? `Assertion failed: ${format(values)}` : 'Assertion failed');
  },
  count(label = 'default') {
    const count = (state().counts.get(`${label}`) ?? 0) + 1;
    state().counts.set(`${label}`, count);
    info('%s: %d', label, count);
  },
  countReset(label = 'default') {
    state().counts.delete(`${label}`);
  },
  groupEnd() {
    state().depth = Math.max(state().depth - 1, 0);
  },
  time(label = 'default') {
    if (state().clocks.has(`${label}`)) warn('%s: the timer already exists', label);
    else state().clocks.set(`${label}`, performance.now());
  },
  timeEnd(label = 'default') {
    timeLog(label);
    state().clocks.delete(`${label}`);
  },
};

return { console };
