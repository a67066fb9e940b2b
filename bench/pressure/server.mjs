// A server with the workflows of these trials, and ways to see how it is doing.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { after, code, finish, handler, output, set, straight, workflow } from '../../tests/http/definitions.mjs';
import { akis, AKIS_PORT } from '../akis.mjs';
import { request } from '../peers/client.mjs';
import { here, percentile, retry } from '../support.mjs';

const PROBE_MS = 10;
const DRAIN_SECONDS = 60;

const steps = [set('{ a: data.n + 1 }'), set('{ b: data.a * 2 }'), set('{ c: data.b + 3 }')];
const workflows = [
  straight('steps', steps),
  straight('queued', steps),
  workflow('timed', {
    waiting: { transitions: [after('fire', 'done', handler('return new Date(context.instance.data.due)'))] },
    done: { ...finish, onEntries: steps },
  }),
  straight('holding', [{ mapping: code(`export async function outputHandler({ config }) {
    if (config.hold) await new Promise((resolve) => setTimeout(resolve, 55_000));
  }`) }]),
  straight('computing', [{ mapping: output(`
    const { n, rounds, rows = [] } = context.instance.data;
    let sum = n + rows.length;
    for (let i = 0; i < rounds; i++) sum += i % 2;
    return { data: { sum } };`) }], { output: output('return { data: { sum: context.instance.data.sum } };') }),
];

export const instances = (flow) => `/api/v1/test/workflows/${flow}/instances`;
export const start = (flow, data, sync = true) => request(AKIS_PORT, `${instances(flow)}/start?sync=${sync}`, data);
const list = async (flow, filter) =>
  (await request(AKIS_PORT, `${instances(flow)}?pageSize=1&filter=${encodeURIComponent(JSON.stringify(filter))}`)).items;

export const completed = async (flow) =>
  (await list(flow, { filter: { status: { eq: 'C' } }, aggregations: { count: true } }))[0].count;

// Waits until exactly `count` have completed. Counting is costly, so it first looks for any that has not.
export async function drain(flow, count) {
  await retry(async () => {
    for (const status of ['A', 'B']) assert.equal((await list(flow, { status: { eq: status } })).length, 0, 'work is left');
    assert.equal(await completed(flow), count, 'completed instances');
  }, { everyMs: 20, seconds: DRAIN_SECONDS });
}

export async function withServer(flags, work) {
  const definitions = fs.mkdtempSync(here('../build/definitions-'));
  for (const one of workflows) fs.writeFileSync(`${definitions}/${one.key}.json`, JSON.stringify(one));
  const server = await akis({ definitions, flags });
  try {
    return await work(server);
  } finally {
    await server.stop();
    fs.rmSync(definitions, { recursive: true });
  }
}

// In MB, since the last call.
export function peakMemory({ pid }) {
  const kB = fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmHWM:\s+(\d+)/)[1];
  fs.writeFileSync(`/proc/${pid}/clear_refs`, '5');
  return kB * 1024 / 1e6;
}

// Starts three-step workflows at a steady rate for as long as `work` takes. Returns their p99 in ms,
// each timed from when it was due.
export async function bystanders(work) {
  let working = true;
  const waits = [];
  async function call(n, due) {
    assert.deepEqual((await start('steps', { n })).attributes, { n, a: n + 1, b: (n + 1) * 2, c: (n + 1) * 2 + 3 });
    return performance.now() - due;
  }
  async function keepCalling() {
    for (let n = 0, due = performance.now(); working; n++, due += PROBE_MS) {
      while (performance.now() < due) await sleep(1);
      waits.push(call(n, due));
    }
  }
  await Promise.all([keepCalling(), work().finally(() => (working = false))]);
  return percentile(await Promise.all(waits), 0.99);
}
