// Twice the load that the server can carry, offered at a fixed rate whatever it answers.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { AKIS_PORT } from '../akis.mjs';
import { percentile, printTable } from '../support.mjs';
import { Crowd } from './crowd.mjs';
import { bystanders, completed, drain, instances, peakMemory, withServer } from './server.mjs';

const CALLERS = 16;
const CAPACITY_MS = 2000;
const CONNECTIONS = 4000;

// The first script ends on the loop, and the second leaves it.
export const WORK = {
  short: { title: 'A short script', rounds: 20_000, rows: 0 },
  long: { title: 'A long script', rounds: 300_000, rows: 0 },
  large: { title: 'A body of 1 MB', rounds: 0, rows: 1000 },
};

// Gives the function that makes one call, checks it, and says whether it was taken.
function caller(crowd, { rounds, rows }) {
  const row = (id) => ({ id, text: 'lorem ipsum '.repeat(82) });
  const rest = Buffer.from(`,"rounds":${rounds},"rows":${JSON.stringify(Array.from({ length: rows }, (_, id) => row(id)))}}`);
  return async (n, sync) => {
    const { status, body } = await crowd.post(`${instances('computing')}/start?sync=${sync}`, `{"n":${n}`, rest);
    if (status === 503) return false;
    assert.equal(status, sync ? 200 : 202, body);
    if (sync) assert.equal(JSON.parse(body).sum, n + rows + rounds / 2);
    return true;
  };
}

async function findCapacity(call) {
  let count = 0;
  const began = performance.now();
  await Promise.all(Array.from({ length: CALLERS }, async () => {
    while (performance.now() < began + CAPACITY_MS) assert(await call(count++, true));
  }));
  return 1000 * count / (performance.now() - began);
}

// Returns how long each call that was taken waited for its answer, and how many were made.
async function offer(call, rate, seconds) {
  const calls = [];
  for (let n = 0, from = performance.now(); n < rate * seconds; n++) {
    const due = from + 1000 * n / rate;
    while (performance.now() < due) await sleep(2);
    calls.push(call(n).then((taken) => taken && performance.now() - due));
  }
  return { waits: (await Promise.all(calls)).filter(Boolean), made: calls.length };
}

// Throughput is that of the second half, when the excess has piled up.
async function observe(server, seconds) {
  const look = () => ({ memory: peakMemory(server), at: Date.now() });
  const [half, end] = await Promise.all([500, 1000].map((ms) => sleep(ms * seconds).then(look)));
  const finished = `SELECT count(*) FROM instances WHERE flow = 'computing' AND completed_at BETWEEN ${half.at} AND ${end.at}`;
  return { rate: () => 1000 * server.read(finished) / (end.at - half.at), memories: [half.memory, end.memory] };
}

async function measure(server, crowd, work, sync, seconds) {
  const call = caller(crowd, work);
  const capacity = await findCapacity(call);
  await crowd.open(CONNECTIONS);
  const before = await completed('computing');
  let offered, observed;
  const others = await bystanders(async () => {
    [offered, observed] = await Promise.all([offer((n) => call(n, sync), 2 * capacity, seconds), observe(server, seconds)]);
  });
  await drain('computing', before + offered.waits.length);

  const percent = (share) => `${(100 * share).toFixed(0)}%`;
  return [`${work.title}, ${sync ? 'sync' : 'async'}`, capacity.toFixed(0), percent(observed.rate() / capacity),
    percent(1 - offered.waits.length / offered.made), `${percentile(offered.waits, 0.5).toFixed(0)} ms`,
    `${observed.memories.map((mb) => mb.toFixed(0)).join(', ')} MB`, `${others.toFixed(1)} ms`];
}

export async function overload({ work: names, seconds }) {
  const rows = [['At twice the capacity', 'Capacity', 'Of it done', 'Got 503', 'p50 of the rest', 'Peak memory by half', 'p99 of other calls']];
  for (const name of names) {
    for (const sync of [true, false]) {
      const crowd = new Crowd(AKIS_PORT);
      rows.push(await withServer([], (server) => measure(server, crowd, WORK[name], sync, seconds).finally(() => crowd.close())));
    }
  }
  printTable(rows);
}
