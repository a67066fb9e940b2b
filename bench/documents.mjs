// What a document costs on each path through the API, by its size and shape. One request at a time.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import { buffer } from 'node:stream/consumers';
import { auto, code, finish, manual, set, straight, workflow } from '../tests/http/definitions.mjs';
import { writeFiles } from '../tests/http/support.mjs';
import { akis } from './akis.mjs';
import { percentile, printTable, processes } from './support.mjs';

const SIZES = { '200B': 200, '20KB': 20_000, '2MB': 2_000_000 };
const LEAST_ROUNDS = 3;
const MOST_LEVELS = 100;

const many = (bytes, each, make) => Array.from({ length: Math.ceil(bytes / each) }, (_, i) => make(i));
const record = (i) => ({ id: i, sku: `SKU-${i * 7919}`, open: i % 3 === 0, tags: ['new', 'eu'], owner: { name: `Customer ${i}`, tier: i % 5 } });

function nest(bytes) {
  const levels = Math.min(MOST_LEVELS, bytes / 100);
  const leaves = (level) => Object.fromEntries(many(bytes / levels, 40, (i) => [`leaf${i}`, `${level}: a value of some length`]));
  const data = Array.from({ length: levels }).reduce((next, _, level) => ({ ...leaves(level), next }), { x: 1, y: 2 });
  return [data, `${'.next'.repeat(levels)}.x`, `${'.next'.repeat(levels)}.y`];
}

// Each gives a document of about that many bytes, and the paths of two fields that lie late in it.
const shapes = {
  wide(bytes) {
    const members = many(bytes, 40, (i) => [`field_${i}`, i % 2 ? i * 1001 : `some text that is kept in the field ${i}`]);
    return [Object.fromEntries(members), `.${members.at(-1)[0]}`, `.${members.at(-2)[0]}`];
  },
  deep: nest,
  records(bytes) {
    const rows = many(bytes, 108, record);
    return [{ rows }, `.rows[${rows.length - 1}].sku`, `.rows[${rows.length - 1}].owner.tier`];
  },
  text(bytes) {
    const line = 'Şu köşe yaz köşesi, "значение" 漢字かな 🙂\n';
    const pages = many(bytes, 100_000, (i) => [`page${i}`, line.repeat(Math.min(bytes, 100_000) / 70)]);
    return [{ ...Object.fromEntries(pages), title: 'Öykü', year: 2027 }, '.title', '.year'];
  },
  decimals(bytes) {
    const prices = many(bytes, 13, (i) => (i % 2 ? (i * 7919 % 1e6) / 100 : Math.sqrt(i)));
    return [{ prices }, `.prices[${prices.length - 1}]`, '.prices[1]'];
  },
};

export const defaults = { shapes: Object.keys(shapes), sizes: Object.keys(SIZES), milliseconds: 200 };

// These two run in the scripts, and here for the expected answer.
function countLeaves(value) {
  if (typeof value !== 'object') return 1;
  let sum = 0;
  for (const member of Array.isArray(value) ? value : Object.values(value)) sum += countLeaves(member);
  return sum;
}

function changeAll(value) {
  if (Array.isArray(value)) return value.map(changeAll);
  if (typeof value !== 'object') return typeof value === 'string' ? `${value}!` : value + 1;
  const changed = {};
  for (const name in value) changed[name] = changeAll(value[name]);
  return changed;
}

const using = (helper, expression) =>
  ({ mapping: code(`${helper} export const outputHandler = ({ instance: { data } }) => ({ data: ${expression} });`) });
const anything = { $ref: '#/$defs/any' };
const schema = { ...anything, $defs: { any: { additionalProperties: anything, items: anything, minimum: 0, minLength: 1 } } };

// Each column's workflow, and the data that it must end with.
function columnsFor(data, first, second) {
  const two = `[data${first}, data${second}]`;
  const found = new Function('data', `return ${two}`)(data);
  const rule = `data${first} === ${JSON.stringify(found[0])}`;
  const stepping = { wait: { transitions: [manual('step', 'wait', { onExecutionTasks: [set('{ steps: (data.steps ?? 0) + 1 }')] })] } };
  return {
    plain: [straight('plain', []), data],
    'two fields': [straight('two', [set(`{ found: ${two} }`)]), { ...data, found }],
    walk: [straight('walk', [using(countLeaves, '{ leaves: countLeaves(data) }')]), { ...data, leaves: countLeaves(data) }],
    'change all': [straight('change', [using(changeAll, 'changeAll(data)')]), changeAll(data)],
    rule: [workflow('rule', { test: { transitions: [auto('holds', 'done', rule)] }, done: finish }), data],
    schema: [straight('schema', [], { start: { schema } }), data],
    stored: [workflow('stored', stepping), data],
  };
}

const agent = new http.Agent({ keepAlive: true });

async function timed(method, url, body, ...wanted) {
  const began = performance.now();
  const [response] = await once(http.request(url, { method, agent }).end(body), 'response');
  const chunks = await response.toArray();
  const ms = performance.now() - began;
  const answer = await buffer(chunks);
  assert(response.statusCode === 200 && wanted.every((part) => answer.includes(part)), `${url}: ${answer.subarray(0, 400)}`);
  return { ms, id: response.headers['x-workflow']?.split(',')[3] };
}

async function medianMs(milliseconds, request) {
  const times = [];
  for (const end = performance.now() + milliseconds; times.length < LEAST_ROUNDS || performance.now() < end;) {
    times.push((await request(times.length + 1)).ms);
  }
  return percentile(times, 0.5);
}

async function measure(url, columns, body, milliseconds) {
  const instances = (key) => `${url}/api/v1/test/workflows/${key}/instances`;
  const start = (key, ...wanted) => timed('POST', `${instances(key)}/start?sync=true`, body, ...wanted);
  await medianMs(milliseconds, () => start('plain')); // To warm up.
  const times = {};
  for (const [name, [{ key }, data]] of Object.entries(columns).slice(0, -1)) {
    const wanted = Buffer.from(JSON.stringify(data));
    times[name] = await medianMs(milliseconds, () => start(key, wanted, '"code":"C"'));
  }
  const stored = `${instances('stored')}/${(await start('stored', body)).id}`;
  const kept = body.subarray(0, -1);
  times.transition = await medianMs(milliseconds, (round) =>
    timed('PATCH', `${stored}/transitions/step?sync=true`, '{}', kept, `,"steps":${round}}`));
  times.read = await medianMs(milliseconds, () => timed('GET', `${stored}/functions/data`, undefined, kept));
  return times;
}

async function measureShape(shape, size, milliseconds) {
  const [data, ...paths] = shapes[shape](SIZES[size]);
  const columns = columnsFor(data, ...paths);
  const body = Buffer.from(JSON.stringify(data));
  const folder = processes();
  writeFiles(folder.data, Object.fromEntries(Object.values(columns).map(([one]) => [`${one.key}.json`, one])));
  const server = await akis({ definitions: folder.data });
  try {
    return { name: `${shape}, ${size}`, bytes: body.length, times: await measure(server.url, columns, body, milliseconds) };
  } finally {
    agent.destroy();
    await server.stop();
    await folder.stop();
  }
}

export async function run(options) {
  const results = [];
  for (const shape of options.shapes) {
    for (const size of options.sizes) results.push(await measureShape(shape, size, options.milliseconds));
  }
  const print = (title, cell) => printTable([[title, ...Object.keys(results[0].times)],
    ...results.map(({ name, bytes, times }) => [name, ...Object.values(times).map((ms) => cell(ms, bytes))])]);
  print('Median, ms', (ms) => ms.toFixed(ms < 10 ? 2 : 0));
  print('The same, ns a byte', (ms, bytes) => (ms * 1e6 / bytes).toFixed(0));
}
