// One synchronous call of each feature, at sizes ten or more times apart.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { call, code, count, finish, passing, straight, subflow, workflow } from '../tests/http/definitions.mjs';
import { fanOut, post } from '../tests/http/failing.mjs';
import { Server, mock, writeFiles } from '../tests/http/support.mjs';
import { percentile, printTable, processes } from './support.mjs';

const LEAST_ROUNDS = 3;
const MEASURING_MS = 1000;
const DEPTHS = [1, 5, 20];
const SLEEPERS = 20_000;

const itemsOf = (length) => Array.from({ length }, (_, i) => ({ id: `document-${i}`, note: 'x'.repeat(60) }));
const item = { type: 'object', required: ['id'], properties: { id: { type: 'string', pattern: '^[a-z]+-\\d+$' }, note: { maxLength: 80 } } };
const shaping = code('export function itemInputHandler(task, context, { value }) { task.body = { ...value, n: context.instance.data.n }; }');

const definitions = (service) => [
  straight('nest-0', [count('n')]),
  ...Array.from({ length: DEPTHS.at(-1) }, (_, below) =>
    workflow(`nest-${below + 1}`, { sub: subflow(`nest-${below}`, 'done', { mapping: passing('{}', 'body') }), done: finish })),
  straight('starter', [{ task: { type: 'start', config: { flow: 'nest-0' } } }]),
  straight('unchecked', []),
  straight('checked', [], { start: { schema: { properties: { items: { items: item } } } } }),
  ...[4, 64].map((atOnce) =>
    straight(`by-${atOnce}`, [fanOut(post(service.url), { execution: { maxDegreeOfParallelism: atOnce } }, { mapping: shaping })])),
  straight('sleeper', [call('refused', `${service.url}/busy`, { errorBoundary: { onError: [{ action: 'retry', retryPolicy: { initialDelay: 'PT4M' } }] } })]),
];

const cases = [
  ['One script', 'nest-0', 0],
  ...DEPTHS.map((depth) => [`The same, ${depth} subflows down`, `nest-${depth}`, 0]),
  ['The same, through a start task', 'starter', 0],
  ...[200, 20_000].flatMap((items) => [[`A payload of ${items} items`, 'unchecked', items], ['The same, with a schema', 'checked', items]]),
  ...[4, 64].flatMap((atOnce) => [100, 1000, 10_000].map((items) => [`A fan-out of ${items} calls, ${atOnce} at once`, `by-${atOnce}`, items])),
];

async function medianMs(akis, flow, items) {
  const body = JSON.stringify({ items: itemsOf(items) });
  const times = [];
  for (const end = performance.now() + MEASURING_MS; times.length < LEAST_ROUNDS || performance.now() < end;) {
    const began = performance.now();
    const { json } = await akis.start(flow, body);
    times.push(performance.now() - began);
    assert.equal(json.status.code, 'C');
    if (flow.startsWith('nest')) assert.equal(json.attributes.n, 1);
    if (flow.startsWith('by')) assert.equal(json.attributes.fanOutResultsSummary.succeeded, items);
  }
  return percentile(times, 0.5);
}

const residentMb = ({ process }) => fs.readFileSync(`/proc/${process.pid}/status`, 'utf8').match(/VmRSS:\s+(\d+)/)[1] / 1000;

async function putToSleep(akis) {
  await akis.crash();
  const before = residentMb(akis);
  await Promise.all(Array.from({ length: 20 }, async () => {
    for (let i = 0; i < SLEEPERS / 20; i++) assert.equal((await akis.start('sleeper', {}, { sync: false })).status, 202);
  }));
  return residentMb(akis) - before;
}

export async function run() {
  const endings = [];
  const scope = { after: (ending) => endings.push(ending) };
  const { data, stop } = processes();
  try {
    const service = await mock(scope, ({ url }) => ({ status: url === '/busy' ? 503 : 200 }));
    writeFiles(data, Object.fromEntries(definitions(service).map((one) => [`flows/${one.key}.json`, one])));
    const akis = await Object.assign(new Server(scope, `${data}/flows`), { data: `${data}/store` }).up();
    const rows = [['One call, on a new connection', 'Median']];
    for (const [name, flow, items] of cases) rows.push([name, `${(await medianMs(akis, flow, items)).toFixed(1)} ms`]);
    printTable(rows);
    console.log(`  ${SLEEPERS} instances in a retry delay add ${(await putToSleep(akis)).toFixed(1)} MB.`);
    assert.equal(akis.log, '', 'nothing held the loop');
  } finally {
    for (const ending of endings) await ending();
    await stop();
  }
}
