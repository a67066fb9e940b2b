// Subflows, start tasks, fan-out, many tasks in a state, and backlogs, at sizes ten times apart.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import { call, code, finish, output, passing, set, straight, subflow, workflow } from '../tests/http/definitions.mjs';
import { fanOut, post } from '../tests/http/failing.mjs';
import { latch, writeFiles } from '../tests/http/support.mjs';
import { AKIS_PORT, launch } from './akis.mjs';
import { request } from './peers/client.mjs';
import { afterSteps, input } from './peers/order.mjs';
import { withSession } from './peers/session.mjs';
import { STUB_PORT, startStub } from './peers/stub.mjs';
import { local, percentile, printTable, retry } from './support.mjs';

const LEAST_ROUNDS = 3;
const MEASURING_MS = 700;
const CONNECTIONS = 64;
const DEPTHS = [1, 5, 20];
const ITEMS = [100, 1000, 10_000];
const TASKS = [10, 100, 1000];
const STUB_URL = local(STUB_PORT);
const SLOW_PORT = 8082;

export const defaults = { features: ['families', 'fan-out', 'tasks', 'backlogs'], backlog: 20_000 };
export const needs = () => ['wrk', 'nginx'];

const range = (length) => Array.from({ length }, (_, i) => i);
const start = (flow, sync = true) => `/api/v1/test/workflows/${flow}/instances/start?sync=${sync}`;
const ask = (route, body) => request(AKIS_PORT, route, body);

// Runs `work` against a server that has only those workflows.
function serving(workflows, work) {
  const engine = { title: 'Akis', port: AKIS_PORT, routes: {} };
  return withSession(engine, async (session) => {
    const definitions = `${session.site.data}/flows`;
    writeFiles(definitions, Object.fromEntries(workflows.map((one) => [`${one.key}.json`, one])));
    const pid = launch(session.site, { definitions });
    await retry(() => ask('/ready'), { everyMs: 10 });
    const peakMb = () => fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmHWM:\s+(\d+)/)[1] / 1000;
    return work(Object.assign(session, { peakMb }));
  });
}

async function medianMs(flow, body, check) {
  const times = [];
  for (const end = performance.now() + MEASURING_MS; times.length < LEAST_ROUNDS || performance.now() < end;) {
    const began = performance.now();
    const answer = await ask(start(flow), body);
    times.push(performance.now() - began);
    check(answer);
  }
  return percentile(times, 0.5);
}

async function families() {
  const answering = { output: output('return { data: context.instance.data };') };
  const starting = code(`
    export function inputHandler(task, { instance }) { task.body = instance.data; }
    export const outputHandler = ({ response }) => ({ data: response.data.attributes });`);
  const workflows = [
    straight('nest-0', [set('{ a: data.n + 1 }'), set('{ b: data.a * 2 }'), set('{ c: data.b + 3 }')], answering),
    ...range(DEPTHS.at(-1)).map((below) =>
      workflow(`nest-${below + 1}`, { sub: subflow(`nest-${below}`, 'done', { mapping: passing('data', 'body') }), done: finish }, answering)),
    straight('starter', [{ task: { type: 'start', config: { flow: 'nest-0' } }, mapping: starting }], answering),
  ];
  const cases = [['here', 'nest-0'], ...DEPTHS.map((depth) => [`${depth} subflows down`, `nest-${depth}`]), ['through a start task', 'starter']];
  const rows = [['Three scripts', 'One at a time', `A second, ${CONNECTIONS} at once`]];
  for (const [name, flow] of cases) {
    await serving(workflows, async (session) => {
      const ms = await medianMs(flow, input(7), (answer) => assert.deepEqual(answer, afterSteps(7)));
      session.engine.routes.run = start(flow);
      const { rate } = await session.load('run', { connections: CONNECTIONS, seconds: 2 });
      rows.push([name, `${ms.toFixed(2)} ms`, rate.toFixed(0)]);
    });
  }
  printTable(rows);
}

// `kinds` maps a name to what gives the workflow, the body and the check for a size.
async function growth(title, sizes, kinds) {
  const rows = [[title, 'Size', 'Time', 'Growth', 'Peak memory added']];
  for (const [name, describe] of Object.entries(kinds)) {
    let before;
    for (const size of sizes) {
      const { flow, body, check } = describe(size);
      await serving([flow], async ({ peakMb }) => {
        const idleMb = peakMb();
        const ms = await medianMs(flow.key, body, check);
        rows.push([name, `${size}`, `${ms.toFixed(1)} ms`, before ? `${(ms / before).toFixed(1)}x` : '', `${(peakMb() - idleMb).toFixed(1)} MB`]);
        before = ms;
      });
    }
  }
  printTable(rows);
}

function fanningOut() {
  const mapping = code('export function itemInputHandler(task, context, { value }) { task.url += value.id; task.body = value; }');
  const by = (maxDegreeOfParallelism) => (size) => ({
    flow: straight('w', [fanOut(post(`${STUB_URL}/a/`), { execution: { maxDegreeOfParallelism } }, { mapping })]),
    body: { items: range(size).map((i) => ({ id: `item${i}`, note: 'x'.repeat(60) })) },
    check: ({ attributes }) => assert.deepEqual(attributes.fanOutResults.map(({ data }) => data.a), range(size).map((i) => `item${i}a`)),
  });
  return growth('A fan-out of calls', ITEMS, { '4 at once': by(4), '64 at once': by(64) });
}

function manyTasks() {
  const mapping = output('return { data: { [context.response.data.a]: true } };');
  const ordered = (orderOf) => (size) => ({
    flow: straight('w', range(size).map((i) => call(`t${i}`, `${STUB_URL}/a/t${i}`, { order: orderOf(i), mapping }))),
    body: {},
    check: ({ attributes }) => assert.deepEqual(Object.keys(attributes), range(size).map((i) => `t${i}a`)),
  });
  return growth('Calls in one state', TASKS, { 'in turn': ordered((i) => i + 1), together: ordered(() => 1) });
}

// The partner refuses "/busy", and holds the rest until it recovers.
async function backlogs({ backlog }) {
  const recovered = latch();
  const keys = new Set();
  const partner = http.createServer(async ({ url, headers }, response) => {
    if (url !== '/busy') await recovered;
    keys.add(headers['idempotency-key']);
    response.writeHead(url === '/busy' ? 503 : 200).end('{}');
  });
  await once(partner.listen({ host: '127.0.0.1', port: SLOW_PORT, backlog: 4096 }), 'listening');
  const errorBoundary = { onError: [{ action: 'retry', retryPolicy: { initialDelay: 'PT4M' } }] };
  const workflows = [
    straight('refused', [call('c', `${local(SLOW_PORT)}/busy`, { errorBoundary })]),
    straight('held', [call('c', `${local(SLOW_PORT)}/held`, { config: { timeoutSeconds: 300 } })]),
    straight('other', [call('c', `${STUB_URL}/a/other`)]),
  ];
  async function otherMs() {
    const began = performance.now();
    const { id } = await ask(start('other', false), {});
    assert.equal((await ask(`/api/v1/test/workflows/other/instances/${id}/functions/state`)).status.code, 'C');
    return performance.now() - began;
  }
  const rows = [['Instances that wait', 'Number', 'Memory added', 'Another workflow meanwhile', 'A second, afterwards']];
  for (const [name, flow] of [['for a retry', 'refused'], ['for a partner', 'held']]) {
    await serving(workflows, async (session) => {
      const idleMb = session.memory().rss;
      session.engine.routes.submit = start(flow, false);
      keys.clear();
      for (const most of [backlog / 10, backlog * 0.9]) {
        const { count } = await session.load('submit', { connections: CONNECTIONS, seconds: 60, most });
        assert.equal(count, most);
        const times = [];
        while (times.length < 21) times.push(await otherMs());
        rows.push([name, `${most < backlog / 2 ? most : backlog}`, `${(session.memory().rss - idleMb).toFixed(1)} MB`, `${percentile(times, 0.5).toFixed(1)} ms`]);
      }
      const began = performance.now();
      if (flow === 'held') recovered.open();
      await retry(() => assert.equal(keys.size, backlog), { everyMs: 10 });
      if (flow === 'held') rows.at(-1).push((1000 * backlog / (performance.now() - began)).toFixed(0));
    });
  }
  partner.close().closeAllConnections();
  printTable(rows);
}

export async function run(options) {
  const parts = { families, 'fan-out': fanningOut, tasks: manyTasks, backlogs };
  const stub = await startStub();
  try {
    for (const name of options.features) await parts[name](options);
  } finally {
    await stub.stop();
  }
}
