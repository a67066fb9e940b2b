// The workloads that run whole workflows as fast as they go: W1, W2 and W4.
import assert from 'node:assert/strict';
import { retry } from '../support.mjs';
import { afterSteps } from './session.mjs';
import { startStub } from './stub.mjs';

const CONNECTIONS = 64;
const WARM_UP_CONNECTIONS = 16;
const LEAST_LATENCIES_IN_A_RUN = 4;
const LONGEST_RUN = 5; // Times --seconds.
const RESULTS_READ = 50;

// Lets what wrk left under way finish. Returns how many instances the store has as completed.
async function settle(session, least) {
  await session.drain(least);
  return session.stored('completed', least);
}

// The peers' code is compiled as it runs, which takes some seconds.
async function warmUp(session, route, { seconds }) {
  await session.engine.start(session.site);
  const { count, rate } = await session.load(route, { connections: WARM_UP_CONNECTIONS, seconds: session.engine.ours ? 1 : seconds + 1 });
  return { rate, completed: await settle(session, count) };
}

// Work that is under way at the end is not counted, so a slow engine gets a longer run, or none.
async function answered(session, route, loads, options) {
  const warm = await warmUp(session, route, options);
  let { completed } = warm;
  const figures = {};
  for (const connections of loads) {
    const seconds = Math.max(options.seconds, LEAST_LATENCIES_IN_A_RUN * connections / warm.rate);
    if (seconds > LONGEST_RUN * options.seconds) continue;
    const cpuBefore = session.cpuMs();
    const { count, rate, p50, p99 } = await session.load(route, { connections, seconds });
    figures[connections] = { rate, p50, p99, cpu: 1000 * (session.cpuMs() - cpuBefore) / count };
    completed = await settle(session, completed + count);
  }
  return figures;
}

export const threeSteps = (session, options) => answered(session, 'run', options.connections.map(Number), options);

export async function threeCalls(session, options) {
  const stub = await startStub();
  try {
    const figures = await answered(session, 'calls', [CONNECTIONS], options);
    await retry(async () => assert.equal(await stub.calls(), 3 * await session.engine.count('completed'), 'calls of the stub'), { seconds: 10 });
    return figures;
  } finally {
    await stub.stop();
  }
}

export async function submitted(session, options) {
  const { completed } = await warmUp(session, 'run', options);
  const cpuBefore = session.cpuMs();
  const began = performance.now();
  const { first, count, rate } = await session.load('submit', { connections: CONNECTIONS, seconds: options.seconds });
  await session.drain(completed + count);
  const seconds = (performance.now() - began) / 1000;
  const cpu = 1000 * (session.cpuMs() - cpuBefore) / count;
  await session.stored('completed', completed + count);
  for (let n = first; session.engine.routes.result && n < first + count; n += Math.ceil(count / RESULTS_READ)) {
    assert.deepEqual(await session.ask('result', n), afterSteps(n));
  }
  return { [CONNECTIONS]: { rate: count / seconds, accepted: rate, cpu } };
}
