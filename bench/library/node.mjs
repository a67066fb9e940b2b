// The workloads on Node.js, run with --expose-gc. ../library.mjs describes them and the command line.
import assert from 'node:assert/strict';
import http from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';

const [BATCH, LANES, THREADS, ROWS, SLEEPS] = [32, 64, 2, 10_000, 100_000];
const [LONGEST_TIMER_MS, PENDING_MS] = [100, 1000];
const BODY = '{"message":"Hello, World!"}';
const [workload, warmUpMs, measureMs, target] = process.argv.slice(2);

async function warmed(measure) {
  await measure(Number(warmUpMs));
  return measure(Number(measureMs));
}

// `batch(first)` does the operations numbered from `first`, one after another.
const rate = (lanes, batch) => warmed(async (ms) => {
  const from = performance.now();
  let started = 0;
  await Promise.all(Array.from({ length: lanes }, async () => {
    while (performance.now() < from + ms) await batch((started += BATCH) - BATCH);
  }));
  return started * 1000 / (performance.now() - from);
});

const addOneLater = async (input) => (await input) + 1;

async function timersCpuMs(ms) {
  const cpuFrom = process.cpuUsage();
  let passes = 0;
  for (const end = performance.now() + ms; performance.now() < end; passes++) {
    const from = performance.now();
    const sleeps = [];
    for (let n = 0; n < SLEEPS; n++) sleeps.push(sleep(1 + n % LONGEST_TIMER_MS));
    await Promise.all(sleeps);
    assert(performance.now() - from >= LONGEST_TIMER_MS);
  }
  const { user, system } = process.cpuUsage(cpuFrom);
  return (user + system) / 1000 / passes;
}

// This kind of collection also gives free pages back to the system.
function residentBytes() {
  globalThis.gc({ type: 'major', flavor: 'last-resort' });
  return process.memoryUsage.rss();
}

async function bytesEach(begin) {
  await begin(1);
  const before = residentBytes();
  const pending = Array.from({ length: SLEEPS }, () => begin(PENDING_MS));
  const growth = residentBytes() - before;
  await Promise.all(pending);
  return growth / SLEEPS;
}

// Gives a function that sends a job to the least busy thread. Each answers in order.
function pool(workerData) {
  const threads = Array.from({ length: THREADS }, () => {
    const thread = { worker: new Worker(new URL('node-worker.mjs', import.meta.url), { workerData }), waiting: [] };
    thread.worker.on('message', (result) => thread.waiting.shift()(result));
    return thread;
  });
  return (job) => new Promise((resolve) => {
    const { worker, waiting } = threads.reduce((a, b) => (b.waiting.length < a.waiting.length ? b : a));
    waiting.push(resolve);
    worker.postMessage(job);
  });
}

function offload(lanes) {
  const addOne = pool();
  return rate(lanes, async (first) => {
    for (let n = first; n < first + BATCH; n++) assert(await addOne(n) === n + 1);
  });
}

const workloads = {
  spawn: () => rate(1, async (first) => {
    for (let n = first; n < first + BATCH; n++) {
      let resolve;
      const child = addOneLater(new Promise((given) => (resolve = given)));
      resolve(n);
      assert(await child === n + 1);
    }
  }),
  timers: () => warmed(timersCpuMs),
  memory: () => bytesEach(sleep),
  'task-memory': () => bytesEach(async (ms) => {
    await sleep(ms);
  }),
  offload: () => offload(1),
  'offload-64': () => offload(LANES),

  fetch: () => rate(LANES, async () => {
    for (let i = 0; i < BATCH; i++) {
      const response = await fetch(target);
      assert(response.status === 200 && await response.text() === BODY);
    }
  }),

  'http-get'() {
    const { hostname, port } = new URL(target);
    const options = { hostname, port, agent: new http.Agent({ keepAlive: true }) };
    const get = () => new Promise((resolve, reject) => {
      http.get(options, (response) => {
        let body = '';
        response.setEncoding('utf8').on('data', (text) => (body += text)).on('end', () => resolve(response.statusCode === 200 && body));
      }).on('error', reject);
    });
    return rate(LANES, async () => {
      for (let i = 0; i < BATCH; i++) assert(await get() === BODY);
    });
  },

  serve: () => new Promise(() => {
    const headers = { 'Content-Type': 'application/json', 'Content-Length': BODY.length };
    http.createServer((request, response) => response.writeHead(200, headers).end(BODY)).listen(Number(target), '127.0.0.1');
  }),

  sqlite() {
    const query = pool(target);
    return rate(LANES, async (first) => {
      for (let n = first; n < first + BATCH; n++) {
        const id = n * 7919 % ROWS;
        const { name, price } = await query(id);
        assert(Number(name) === id && price === id * 3);
      }
    });
  },
};

assert(workload in workloads, `no such workload: ${workload}`);
console.log(String(await workloads[workload]()));
process.exit();
