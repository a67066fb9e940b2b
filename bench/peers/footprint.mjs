// The workloads that measure an engine at rest: with nothing stored, and with many instances waiting (W3).
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { percentile } from '../support.mjs';
import { diskBytes } from '../usage.mjs';
import { afterSignal } from './order.mjs';
import { CONNECTIONS } from './throughput.mjs';

const WAKE_UPS = 200;
const HOLD_MS = 25;
const REST = { leastSeconds: 2, mostSeconds: 10, cpuMsInASecond: 100 };
const OUR_PARKING_SECONDS = 600;

async function memoryAtRest(session) {
  await sleep((REST.leastSeconds - 1) * 1000);
  for (let second = REST.leastSeconds; second <= REST.mostSeconds; second++) {
    const before = session.cpuMs();
    await sleep(1000);
    if (session.cpuMs() - before < REST.cpuMsInASecond) break;
  }
  return session.memory();
}

export async function idle(session) {
  const start = await session.start();
  return { all: { start, ...(await memoryAtRest(session)) } };
}

// The milliseconds from sending a signal to the answer of a poller that was waiting already. Both
// times are taken at the sockets, because Node's own work would be a large part of a fast wake-up.
async function wakeUp(session, n) {
  let sent, woken;
  const { answer, outcome } = await session.hold(n, (socket) => socket.prependOnceListener('data', () => (woken = performance.now())));
  await Promise.race([answer, sleep(HOLD_MS)]);
  assert.equal(woken, undefined, 'a poller did not wait');
  const signal = { approved: n };
  await session.ask('signal', n, signal, { onSocket: () => (sent = performance.now()) });
  assert.deepEqual(await outcome(await answer), afterSignal(n, signal));
  session.expected.waiting--;
  return woken - sent;
}

export async function wakeSome(session, { first, count }) {
  const samples = Math.min(WAKE_UPS, count);
  const delays = [];
  for (let i = 0; i < samples; i++) delays.push(await wakeUp(session, first + Math.floor(i * count / samples)));
  return { wake: percentile(delays, 0.5), wake99: percentile(delays, 0.99) };
}

// A clean stop moves what is in the write-ahead logs into the store. Those that are then left only
// for reuse do not count, because their size does not follow the number of instances.
async function diskWhenStopped({ site, engine: { spentLogs, keptLogs = [] } }) {
  await site.close();
  return { all: diskBytes(site.data, spentLogs), bare: diskBytes(site.data, [...spentLogs, ...keptLogs]) };
}

async function restarts(session, rounds) {
  const times = [];
  while (times.push(await session.start()) < rounds) await session.site.close();
  return times;
}

export async function waiting(session, options) {
  await session.start();
  const empty = await diskWhenStopped(session);
  await session.start();
  const seconds = session.engine.ours ? OUR_PARKING_SECONDS : options['park-seconds'];
  const began = performance.now();
  const parked = await session.load('park', { connections: CONNECTIONS, seconds, most: options.instances });
  await session.drain();
  const parking = (performance.now() - began) / 1000;
  await session.checkStore('waiting');

  const figures = { instances: parked.count, parking, ...(await memoryAtRest(session)), ...(await wakeSome(session, parked)) };
  const full = await diskWhenStopped(session);
  figures.disk = (full.all - empty.all) / parked.count;
  figures.bareDisk = (full.bare - empty.bare) / parked.count;
  figures.restart = await restarts(session, options.rounds);
  await session.checkStore('waiting');
  return { all: figures };
}
