import { test } from 'node:test';
import { code, count, output, set, straight, workflow } from './definitions.mjs';
import { assert, placeOf, serve, until } from './support.mjs';

// Serves one workflow for each script, and gives for each its data or the message of its incident.
async function runAll(t, mappings, { body, rounds = 1, ...options } = {}) {
  const akis = await serve(t, mappings.map((mapping, i) => straight(`w${i}`, [{ mapping }])), options);
  const results = [];
  for (let round = 0; round < rounds; round++) {
    for (const i of mappings.keys()) {
      const { json, text, instance } = await akis.start(`w${i}`, body);
      assert(instance, text);
      results[i] = json.status.code === 'C' ? json.attributes : (await instance.incident()).message;
    }
  }
  return results;
}

test('context shows the instance, the request and the server', async (t) => {
  const akis = await serve(t, straight('w', [set('{ seen: { ...context } }')]), { args: ['--set', 'A=1=2'], env: { PRIVATE: 'x' } });
  const headers = { act_sub: 'clerk', role: 'a, b', 'X-Mixed': 'Case' };
  const { json, instance } = await akis.start('w', { key: 'k', attributes: { n: 1 } }, { headers, query: '&q=a+b%21' });
  const { headers: seenHeaders, currentTransition, idempotencyKey, ...seen } = json.attributes.seen;
  assert.deepEqual(seen, {
    instance: { id: instance.id, rootInstanceId: instance.id, key: 'k', currentState: 'work', status: 'B', latestData: { version: '1.0.0' }, data: { n: 1 } },
    body: { n: 1 }, response: null, taskResponse: {},
    queryParameters: { sync: 'true', q: 'a b!' }, routeValues: { domain: 'test', workflow: 'w' },
    caller: { id: 'clerk', roles: ['a', 'b'] },
    workflow: { key: 'w', version: '1.0.0', domain: 'test' }, transition: { key: 'start' },
    incident: { hasActiveIncident: false, activeIncident: null, totalIncidentCount: 0 },
    compensated: null, outputResponse: {}, rawBody: null, eventPayload: null, related: { hasParent: false }, mutations: {},
    runtime: { domain: 'test', version: (await akis.send('/version')).json.version, url: akis.url },
    config: { A: '1=2' }, secrets: {},
  });
  assert.deepEqual([seenHeaders['x-mixed'], currentTransition.data], ['Case', { n: 1 }]);
  assert.match(idempotencyKey, /^[0-9a-f-]{36}$/);
});

test('every form of import and export works', async (t) => {
  const files = {
    'lib/a.js': `\ufeff// export const inComment = 1\r\nexport const one = 1, { two, three: [drei] } = { two: 2, three: [3] }
      export default function (x) { return x * 2 }
      [1].forEach(String)
      const text = 'export const no = 1', pattern = /[/'"]export/, nested = \`\${{ export: '}' }.export}\`;
      if (one) /export {/.test(text);
      export { text as "the text", nested };
      export let counter = 0; export function bump() { counter++; }
      export class Failure extends Error { constructor() { super(); this.name = 'Failure'; } }`,
    'lib/b.js': "export * from './a.js'; export * as all from './a.js'; export { default as twice } from '../lib/a.js'",
    'lib/even.js': "import { odd } from './odd.js'; export const even = (n) => n === 0 || odd(n - 1);",
    'lib/odd.js': "import { even } from './even.js'; export const odd = (n) => n !== 0 && even(n - 1);",
    'main.js': `#!/usr/bin/env node
      import twice, { one, two as zwei, "the text" as text, Failure } from './lib/a.js'
      import * as b from "./lib/b.js";
      import { even } from './lib/even.js'; import './lib/odd.js';
      const run = async () => (b.bump(), { data: { all: [
        twice?.(one), zwei, b.drei, b.all.nested, b.twice(4), b.counter, text, new Failure().name, even(4), b.default ?? 6 / 2 / 3,
      ] } });
      export { run as outputHandler };`,
  };
  assert.deepEqual(await runAll(t, ['./main.js'], { files, rounds: 2 }),
    [{ all: [2, 2, 3, '}', 8, 1, 'export const no = 1', 'Failure', true, 1] }]);
});

test('a script that misleads the parser does not affect the next', async (t) => {
  const files = {
    'a.js': "if (1) {}\n/'/.test('a')\nexport function outputHandler() {}",
    'b.js': "import { n } from './n.js'; export const outputHandler = () => ({ data: { n } })",
    'n.js': 'export const n = 1',
  };
  assert.deepEqual(await runAll(t, ['./a.js', './b.js'], { files }), [{}, { n: 1 }]);
});

test('nothing that one call leaves behind reaches the next', async (t) => {
  const places = ['globalThis', 'Object.prototype', 'Array.prototype', 'JSON', 'Math.max', 'console',
    'Object.getPrototypeOf([].values())', 'Object.getPrototypeOf(function* () {})', 'Object.prototype.toString',
    'Object.getPrototypeOf(context.instance.data.big)', 'outputHandler', 'context'];
  const leak = (place) => output(`const seen = ${place}.kept ?? null;
    try { ${place}.kept = 'private'; } catch {}
    return { data: { big: 0, seen } };`);
  const topLevel = code('let seen = null; export function outputHandler() { const r = { data: { big: 0, seen } }; seen = 1; return r; }');
  const results = await runAll(t, [...places.map(leak), topLevel], { rounds: 2, body: '{"big":9007199254740993}' });
  assert.deepEqual(results, results.map(() => ({ big: 0, seen: null })));
});

test('ordinary JavaScript is not hindered by the frozen globals', async (t) => {
  const cases = [
    ['const counts = {}; counts.constructor = 1; counts.toString = 2; return counts', { constructor: 1, toString: 2 }],
    ['const e = new TypeError(); e.message = "m"; e.name = "N"; return String(e)', 'N: m'],
    ['function F() {} F.prototype.toString = () => "f"; return `${new F()}`', 'f'],
    ['return [new Date(0), undefined, () => 1, 10n ** 20n > 1, { gone: undefined }]', ['1970-01-01T00:00:00.000Z', null, null, true, {}]],
    ['return [atob(btoa("é")), "\\ud800".length, "𝄞\\0"]', ['é', 1, '𝄞\0']],
    ['context.instance.data.n = 2; context.extra = 1; delete context.body; return [context.extra, "body" in context]', [1, false]],
    ['const d = new Date(); d.toJSON = () => "d"; return [d, new RangeError("r"), "a\\ud83d"]', ['d', 'RangeError: r', 'a\ufffd']],
    ['return Object.keys(context.instance.data.odd)', ['__proto__']],
  ];
  const wrap = ([body]) => output(`return { data: { result: (() => { ${body} })() } }`);
  const results = await runAll(t, cases.map(wrap), { body: '{"n":1,"odd":{"__proto__":{"x":1}}}' });
  assert.deepEqual(results.map(({ n, result }) => [n, result]), cases.map(([, expected]) => [1, expected]));
});

test('a large member, which is converted only when read, acts like any other', async (t) => {
  const rows = Array.from({ length: 100 }, (_, n) => ({ n }));
  const [result] = await runAll(t, [output(`const { data } = context.instance;
    data.grown.push(1);
    data.replaced = 2;
    delete data.deleted;
    return { data: { ...data, facts: [data.kept === data.kept, 'deleted' in data, data.deep.rows[99].n] } }`)],
  { body: { kept: rows, grown: rows, replaced: rows, deleted: rows, deep: { rows } } });
  assert.deepEqual(result, { kept: rows, grown: [...rows, 1], replaced: 2, deleted: rows, deep: { rows }, facts: [true, false, 99] });
});

test('only a number that a double would change arrives as an object', async (t) => {
  const plain = ['19.99', '100.00', '-0', '1e21', '0.30000000000000004', '9007199254740992', '1.50000000000000000000'];
  const exact = ['9007199254740993', '0.1000000000000000001', '1e400', '1e-400', '-1234567890123456.78'];
  const [{ kinds, sum, json }] = await runAll(t, [output(`const { list } = context.instance.data;
    return { data: { kinds: list.map((n) => typeof n), sum: list.at(-4) + 1, json: JSON.stringify(list.slice(-5)) } }`)],
  { body: `{"list":[${[...plain, ...exact]}]}` });
  assert.deepEqual(kinds, [...plain.map(() => 'number'), ...exact.map(() => 'object')]);
  assert.deepEqual([sum, json], [1.1, `[${exact}]`]);
});

test('a script that goes wrong fails its task, and says why', async (t) => {
  const cases = [
    ['./throws.js', /^lib\.js:3: TypeError: no$/],
    [output('throw { code: 7 }'), /\{"code":7\}/],
    [output('return { data: { total: 0 / 0 } }'), /"total" is NaN/],
    [output('return { data: { list: [1 / 0] } }'), /"list" is Infinity/],
    [output('return { data: { p: Promise.resolve() } }'), /is an await missing/],
    [output('return { data: { m: new Map() } }'), /a Map or a Set/],
    [output('const a = {}; a.a = a; return { data: a }'), /contains itself/],
    [output('let a = [0]; for (let i = 0; i < 60; i++) a = [a, a]; return { data: { a } }'), /exceeds the limit of 65536 bytes/],
    [output('return { data: { s: JSON.rawJSON(`"\\\\ud800"`) } }'), /"s" is text that is not Unicode/],
    [output('return { total: 5 }'), /"total" has no place there/],
    [code('export const inputHandler = (task) => ({ ...task, body: 1 })'), /must change its task/],
    [output('return { data: [1] }'), /must be an object, not an array/],
    [output('return Promise.reject(new Error("later"))'), /Error: later/],
    [output('Promise.reject(new Error("forgotten"))'), /Error: forgotten/],
    [output('return new Promise(() => {})'), /nothing will settle/],
    [output('const deeper = () => deeper() + 1; deeper()'), /stack/i],
    [output('for (;;) try { for (;;); } catch {}'), /limit of 300 ms of computing/],
    [output('const again = () => Promise.resolve().then(again); return again()'), /limit of/],
    [output('/(a+)+$/.test("a".repeat(50) + "b")'), /limit of 300 ms of computing/],
    [output('try { "x".repeat(70e6) } catch {} return { data: {} }'), /limit of 67108864 bytes of memory/],
    [output('return import("./lib.js")'), /lib\.js/],
  ];
  const files = {
    'throws.js': "import { fail } from './lib.js';\nexport const outputHandler = () => fail();",
    'lib.js': 'export\nfunction fail() {\n  throw new TypeError("no");\n}',
  };
  const args = ['--script-compute', '300ms', '--max-data', '64KiB'];
  const results = await runAll(t, [...cases.map(([mapping]) => mapping), count('fine').mapping], { files, args });
  for (const [i, [, message]] of cases.entries()) assert.match(results[i], message);
  assert.deepEqual(results.at(-1), { fine: 1 });
});

test('a script that spins holds up neither other instances nor its own 202', async (t) => {
  const spin = { mapping: output('for (;;);') };
  const akis = await serve(t, [workflow('spin', { s: { onEntries: [spin] } }), straight('quick', [count('n')])],
    { args: ['--script-compute', '2s'] });
  const spinning = await akis.start('spin', {}, { headers: { prefer: 'wait=0' } });
  assert.equal(spinning.status, 202);
  assert.equal(placeOf(await akis.start('quick')), 'done/C');
  assert.equal(await spinning.instance.where(), 's/B');
  await until(async () => (await spinning.instance.where()) === 's/F');
});
