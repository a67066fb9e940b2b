// Ordinary requests at a steady rate, to see how long they wait.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { start } from './neighbours.mjs';

export const CONNECTIONS = 4;
export const INTERVAL_MS = 5;
const GRACE_MS = 2000;

async function threeSteps(engine, agent, n) {
  const request = http.request(engine.url + engine.path, { method: 'POST', agent, headers: { 'content-type': 'application/json' } });
  const [response] = await once(request.end(JSON.stringify({ n })), 'response');
  assert.deepEqual(await json(response), { n, a: n + 1, b: (n + 1) * 2, c: (n + 1) * 2 + 3 });
}

async function readState(url, agent) {
  const [response] = await once(http.get(url, { agent }), 'response');
  assert.equal((await json(response)).status.code, 'C');
}

// Requests fall due on a fixed schedule and are timed from then, even if no connection is free. So
// a stall counts against every request that it holds up, and not only those already sent. One that
// is unanswered at the end counts with its wait so far.
async function probe(send, seconds) {
  const agent = new http.Agent({ keepAlive: true, maxSockets: CONNECTIONS });
  const requests = [];
  const failures = [];
  for (let n = 0, from = performance.now(); n * INTERVAL_MS < seconds * 1000; n++) {
    const request = { due: from + n * INTERVAL_MS };
    while (performance.now() < request.due) await sleep(1);
    request.over = send(agent, n).then(() => (request.answered = performance.now()), (error) => failures.push(error));
    requests.push(request);
  }
  await Promise.race([Promise.all(requests.map(({ over }) => over)), sleep(GRACE_MS)]);
  assert.ifError(failures[0]);
  const end = performance.now();
  agent.destroy();
  return {
    waits: requests.map(({ due, answered = end }) => answered - due),
    unanswered: requests.filter(({ answered }) => !answered).length,
  };
}

// Warms up, and gives the function that probes for some seconds: with workflows, and with reads.
export async function prepareProbes(engine) {
  const { id } = await start(engine.url, 'busy', { job: 'none' });
  const senders = [(agent, n) => threeSteps(engine, agent, n),
    (agent) => readState(`${engine.url}/api/v1/bench/workflows/busy/instances/${id}/functions/state`, agent)];
  const probeBoth = (duration) => Promise.all(senders.map((send) => probe(send, duration)));
  await probeBoth(1);
  return probeBoth;
}
