// How long ordinary workflows wait while others make heavy demands on the same server.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import { Worker } from 'node:worker_threads';
import { akis } from './akis.mjs';
import { neighbours, start } from './neighbours.mjs';
import { CONNECTIONS, INTERVAL_MS, prepareProbes } from './probes.mjs';
import { here, local, percentile, printTable } from './support.mjs';

export const defaults = { seconds: 6, cases: [...Object.keys(neighbours), 'fetches'] };

const TARGET_MS = 20;
const FETCH_MS = 300;

// The neighbours' client has its own thread, so that its large bodies do not delay the probe.
async function beside(engine, name, seconds) {
  const probeBoth = await prepareProbes(engine);
  const client = new Worker(here('neighbours.mjs'), { workerData: { name, url: engine.url } });
  try {
    await once(client, 'message');
    let served = 0;
    client.on('message', () => served++);
    const failed = once(client, 'exit');
    const [{ waits, unanswered }, reads] = await Promise.race([probeBoth(seconds), failed]);
    const figures = [0.5, 0.99, 1].map((share) => percentile(waits, share));
    const met = figures[1] < TARGET_MS ? 'met' : 'missed';
    return [name, ...figures.map((ms) => ms.toFixed(1)), met, percentile(reads.waits, 0.99).toFixed(1), String(unanswered), String(served)];
  } finally {
    await client.terminate();
  }
}

async function timeFetches(engine) {
  const server = http.createServer((request, response) => setTimeout(() => response.end(request.url), FETCH_MS));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    const times = [];
    while (times.length < 5) {
      const from = performance.now();
      const { attributes } = await start(engine.url, 'fetches', { url: local(server.address().port) });
      times.push(performance.now() - from);
      assert.deepEqual(attributes.bodies, ['/1', '/2', '/3']);
    }
    return percentile(times, 0.5);
  } finally {
    server.close();
  }
}

// A fresh server each time, because the last may still be busy with a neighbour.
async function withAkis(measure) {
  const engine = await akis();
  try {
    return await measure(engine);
  } finally {
    await engine.stop();
  }
}

export async function run({ seconds, cases }) {
  const rows = [];
  for (const name of cases.filter((each) => each in neighbours)) rows.push(await withAkis((engine) => beside(engine, name, seconds)));
  if (rows.length) {
    console.log(`Three steps, ${1000 / INTERVAL_MS} a second on ${CONNECTIONS} connections for ${seconds} s, in ms from when each was due:`);
    printTable([['case', 'p50', 'p99', 'max', `p99 < ${TARGET_MS}`, 'p99 of as many reads', 'unanswered', 'neighbours served'], ...rows]);
  }
  if (cases.includes('fetches')) {
    console.log(`A script's three ${FETCH_MS} ms fetches under Promise.all: ${(await withAkis(timeFetches)).toFixed(0)} ms, median of 5.`);
  }
}
