// Clients that make heavy demands on a server. As a worker, it posts one message when the named
// neighbour begins, and one for each of its calls that has been answered and checked.
import assert from 'node:assert/strict';
import { isMainThread, parentPort, workerData } from 'node:worker_threads';

const SCRIPT_DEADLINE_MS = 5000;
const DOCUMENT_BYTES = 10 * 2 ** 20 - 1024; // Room for what the steps add, within the limit.
const HISTORY = { requests: 250, hops: 41 };

const instances = (url, workflow) => `${url}/api/v1/bench/workflows/${workflow}/instances`;

async function call(url, method, body) {
  const response = await fetch(url, { method, body, headers: { 'content-type': 'application/json' } });
  if (!response.ok) assert.fail(`${url}: ${await response.text()}`);
  return response;
}

const startWith = (url, workflow, body) => call(`${instances(url, workflow)}/start?sync=true`, 'POST', body);
export const start = async (url, workflow, data) => (await startWith(url, workflow, JSON.stringify(data))).json();

// A script must give its result or run to its deadline: one that fails early would be no load.
const script = (job, expected) => ({
  clients: 2,
  prepare: (url) => async () => {
    const from = performance.now();
    const { status, attributes } = await start(url, 'busy', { job });
    if (status.code === 'C') assert.equal(attributes.result, expected);
    else assert(performance.now() - from >= SCRIPT_DEADLINE_MS, `${job} failed before its deadline`);
  },
});

// The answers are searched and not parsed, which would take a core from the server.
function largeDocument(url) {
  const row = (n) => JSON.stringify({ id: 1e6 + n, tag: `t${1e6 + n}`, values: Array.from({ length: 16 }, (_, i) => 1e5 + n + i) });
  const rows = Array.from({ length: Math.floor(DOCUMENT_BYTES / (row(0).length + 1)) }, (_, n) => row(n));
  const body = Buffer.from(`{"n":1,"rows":[${rows}]}`);
  const check = async (response) => {
    const answer = Buffer.from(await response.arrayBuffer());
    const at = answer.indexOf('{"n":1,');
    const end = at + body.length - 1;
    assert(at >= 0 && answer.subarray(at, end).equals(body.subarray(0, -1)), `a wrong document: ${answer.subarray(0, 300)}`);
    assert(answer.includes(',"a":2,"b":4,"c":7}', end), 'the steps did not run');
  };
  return async () => {
    const response = await startWith(url, 'three-steps', body);
    await check(response);
    await check(await call(`${instances(url, 'three-steps')}/${response.headers.get('x-workflow').split(',')[3]}`));
  };
}

async function longHistory(url) {
  const instance = `${instances(url, 'counting')}/${(await start(url, 'counting', { n: 0 })).id}`;
  for (let i = 0; i < HISTORY.requests; i++) await (await call(`${instance}/transitions/count?sync=true`, 'PATCH')).text();
  const read = async () => Buffer.from(await (await call(`${instance}/transitions`)).arrayBuffer());
  const history = await read();
  assert.equal(JSON.parse(history).transitions.length, 1 + HISTORY.requests * HISTORY.hops);
  return async () => assert(history.equals(await read()), 'the history changed');
}

// `prepare` gives the call that each client then repeats.
export const neighbours = {
  alone: { clients: 0, prepare() {} },
  spin: script('spin'),
  sort: script('sort', true),
  regex: script('regex', false),
  'sparse-search': script('sparse-search', -1),
  'sparse-sort': script('sparse-sort', 4e9),
  document: { clients: 1, prepare: largeDocument },
  history: { clients: 2, prepare: longHistory },
};

if (!isMainThread) {
  const { clients, prepare } = neighbours[workerData.name];
  const once = await prepare(workerData.url);
  parentPort.ref(); // With no clients, the thread must still last until it is ended.
  parentPort.postMessage('begun');
  await Promise.all(Array.from({ length: clients }, async () => {
    for (;;) {
      await once();
      parentPort.postMessage('served');
    }
  }));
}
