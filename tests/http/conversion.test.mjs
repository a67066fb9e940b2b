// Scripts are shown large values lazily. Each test holds that against plain values.
import { test } from 'node:test';
import { call, code, gated, output, set, straight } from './definitions.mjs';
import { assert, mock, placeOf, serve, tempFolder } from './support.mjs';

// Gives a function for a whole number below its argument.
function randomFrom(seed) {
  return (below) => {
    seed = (Math.imul(seed, 1664525) + 1013904223) | 0;
    return Math.floor(((seed >>> 0) / 2 ** 32) * below);
  };
}

const NAMES = ['a', 'b', 'length', 'get', '0', '7', '007', '', 'é', 'Ã©', 'ş😀', 'q"\\\n', '__proto__', 'constructor', 'toJSON', 'then'];

function randomValue(random, levels) {
  const kind = random(levels ? 12 : 6);
  if (kind < 6) return [null, true, random(2000) - 1000, random(1e9) / 1000, NAMES[random(NAMES.length)], '}]"\\ı'.repeat(random(30))][kind];
  if (kind < 9) return randomObject(random, levels, random(8) ? random(8) : 50);
  if (kind < 11) return Array.from({ length: random(5) }, () => randomValue(random, levels - 1));
  return Array.from({ length: 45 }, (_, n) => (n % 2 ? 'x'.repeat(750) : randomValue(random, 1 % levels)));
}

const randomObject = (random, levels, size) => Object.fromEntries(Array.from({ length: size }, (_, n) =>
  [n < 8 ? NAMES[random(NAMES.length)] : `k${n}`, randomValue(random, n < 8 ? levels - 1 : 0)]));

// Runs in the script, on the lazy value and on a plain one. It steers by `guide`, a second plain
// value, so that finding its way does not open anything.
function exercise(root, guide, random) {
  const operations = [
    (o, key) => typeof o[key],
    (o, key) => o[key] === o[key],
    (o, key) => [key in o, Object.hasOwn(o, key)],
    (o, key) => [o.length, o.missing, o[Symbol.iterator] === undefined, o[-1], o['01'], Object.create(o)[key]],
    (o) => [Array.isArray(o), Object.prototype.toString.call(o), o instanceof Object, Object.isFrozen(o)],
    (o, key) => Object.getOwnPropertyDescriptor(o, key),
    (o) => Array.from({ length: 50 }, (_, n) => [typeof o[n], o[`k${n}`]]),
    (o) => Object.keys(o),
    (o) => { const keys = []; for (const key in o) keys.push(key); return keys; },
    (o) => ({ ...o }),
    (o) => structuredClone(o),
    (o, key) => (o[key] = 5),
    (o) => (o.added = { deep: [1] }),
    (o, key) => delete o[key],
    (o) => Object.defineProperty(o, 'computed', { enumerable: true, get() { return this === o; } }),
    (o) => Object.isFrozen(Object.freeze(o)),
    (o) => Object.isSealed(Object.seal(o)),
    (o) => Reflect.defineProperty(Object.preventExtensions(o), 'late', { value: 1 }),
    (o) => void Object.setPrototypeOf(o, { toJSON: () => 'revived' }),
    (o) => [o.at(-1), o.findIndex((item) => item === null), [0].concat(o).length, [...o].length],
    (o) => [o.push(1), o.shift(), o.reverse() === o, o.indexOf(null), o.splice(1, 1)],
    (o) => [o.map((item) => typeof item).sort(), (o.length = 3)],
  ];
  const seen = [];
  for (let step = random(12); step > 0; step--) {
    let at = root, way = guide, key;
    try {
      for (let depth = random(4); ; depth--) {
        key = Object.keys(way)[random(Object.keys(way).length)] ?? 'a';
        if (!depth || !way[key] || typeof way[key] !== 'object') break;
        [at, way] = [at[key], way[key]];
      }
      seen.push(JSON.stringify(operations[random(random(2) ? 5 : operations.length)](at, key)));
    } catch (error) {
      seen.push(error.name);
    }
  }
  return seen;
}

test('whatever a script does to its data, it acts like plain objects and arrays', async (t) => {
  const akis = await serve(t, straight('w', [], { output: code(`${randomFrom} ${exercise}
    export function outputHandler({ instance: { data } }) {
      const [lazy, plain] = [data.value, JSON.parse(data.text)].map((value) =>
        ({ seen: exercise(value, JSON.parse(data.text), randomFrom(data.seed)), value }));
      return { data: { lazy, plain } };
    }`) }));
  for (let seed = 1; seed <= Number(process.env.SEEDS ?? 80); seed++) {
    const value = randomObject(randomFrom(seed * 7919), 3, 6);
    const { json, text } = await akis.start('w', { value, text: JSON.stringify(value), seed });
    assert(json.lazy, akis.log + text.slice(0, 200));
    assert(JSON.stringify(json.lazy) === JSON.stringify(json.plain), `seed ${seed}`);
  }
});

test('numbers are read and written as JavaScript would', async (t) => {
  const random = randomFrom(1);
  const numbers = [0.1 + 0.2, 1e21, 1e-7, 5e-324, 2 ** 53, 2 ** 64, Number.MAX_VALUE,
    ...Array.from({ length: 2000 }, () => ((random(2e9) - 1e9) / [1, 3, 100][random(3)]) * 10 ** (random(50) - 25))];
  const akis = await serve(t, straight('w', [], { output: output('return { data: context.instance.data.numbers.map((n) => typeof n === "number" && n) }') }));
  assert.equal((await akis.start('w', { numbers })).text, JSON.stringify(numbers));
});

test('two fields of a document can be read with less memory than it has bytes', async (t) => {
  const rows = Array.from({ length: 30_000 }, (_, n) => ({ n, note: 'x'.repeat(20) }));
  const wide = Object.fromEntries(rows.map(({ n, note }) => [`key${n}`, note]));
  const akis = await serve(t, [
    straight('few', [set('{ found: [data.deep.rows[29000].n, data.deep.rows.length, data.key29999], again: data.other }')]),
    straight('all', [set('{ found: Object.values(data).length }')]),
  ], { args: ['--script-memory', '1048576'] });
  const { attributes } = (await akis.start('few', { deep: { rows }, other: rows, ...wide })).json;
  assert.deepEqual(attributes.found, [29_000, 30_000, 'x'.repeat(20)]);
  assert(JSON.stringify(attributes.again) === JSON.stringify(rows));
  assert.equal(placeOf(await akis.start('all', wide)), 'work/F');
});

test('a part that is handed back unread cannot pass the limit on nesting', async (t) => {
  const akis = await serve(t, [
    straight('level', [set('{ b: data.a }')]),
    straight('lower', [set('{ b: { c: data.a } }')]),
  ], { args: ['--max-nesting', '20'] });
  const body = `${'{"a":'.repeat(20)}"${'x'.repeat(200)}"${'}'.repeat(20)}`;
  assert.deepEqual((await akis.start('level', body)).json.attributes.b, JSON.parse(body).a);
  assert.match((await (await akis.begin('lower', body)).incident()).message, /nested deeper than the limit of 20/);
});

test('of two names that come out as one, the last counts, and can be changed later', async (t) => {
  const pad = 'x'.repeat(100); // Makes an object lazy.
  const service = await mock(t, () => ({ body: { found: { 'first-secret': 1, 'second-secret': 2 } } }));
  const secrets = tempFolder(t, { a: 'first-secret', b: 'second-secret' });
  const headers = { 'x-a': '${secrets.a}', 'x-b': '${secrets.b}' };
  const akis = await serve(t, [
    gated('halves', [], { start: { onExecutionTasks: [set(`{ made: { '\\ud800': 1, '\\ud801': 2, pad: '${pad}' } }`)] } }),
    straight('hidden', [call('ask', service.url, { config: { headers } })]),
    straight('asked', [set('{ all: context.queryParameters }')]),
  ], { args: ['--secrets', secrets] });

  await t.test('in what a script returns', async () => {
    const instance = await akis.begin('halves', {});
    assert.equal((await instance.data()).made['\ufffd'], 2);
    await instance.fire('go', { made: { '\ufffd': 3 } });
    assert.equal((await instance.data()).made['\ufffd'], 3);
  });
  await t.test('in a response whose secrets are hidden', async () => {
    const { text, json } = await akis.start('hidden', {});
    assert.equal(text, JSON.stringify(json));
    assert.deepEqual(Object.values(json.attributes.found), [2]);
  });
  await t.test('in a query', async () => {
    const { text } = await akis.start('asked', {}, { query: `&%fe=1&%ff=2&pad=${pad}` });
    assert.equal(text.match(/\ufffd/g).length, 1);
  });
});
