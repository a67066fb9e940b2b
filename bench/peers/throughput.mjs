// The workloads that run whole workflows as fast as they go: W1, W2 and W4.
import assert from 'node:assert/strict';
import { afterSteps } from './order.mjs';
import { startStub } from './stub.mjs';

export const CONNECTIONS = 64;
const WARM_UP_CONNECTIONS = 16;
const RESULTS_READ = 50;

// The peers' code is compiled as it runs, which takes some seconds.
async function warmUp(session, route, { seconds }) {
  await session.start();
  return session.load(route, { connections: WARM_UP_CONNECTIONS, seconds: session.engine.ours ? 1 : seconds + 1 });
}

// A load above the usual one is left out if one answer would take longer than a run.
async function answered(session, route, loads, options) {
  const { seconds } = options;
  const warm = await warmUp(session, route, options);
  const cases = {};
  for (const connections of loads.filter((each) => each <= CONNECTIONS || each / warm.rate <= seconds)) {
    const cpuBefore = session.cpuMs();
    const { count, rate, p50, p99 } = await session.load(route, { connections, seconds });
    cases[connections] = { rate, p50, p99, cpu: 1000 * (session.cpuMs() - cpuBefore) / count };
  }
  await session.checkStore('completed');
  return cases;
}

export const threeSteps = (session, options) => answered(session, 'run', options.connections.map(Number), options);

export async function threeCalls(session, options) {
  const stub = await startStub();
  try {
    const cases = await answered(session, 'calls', [CONNECTIONS], options);
    const workflows = session.expected.completed - 1; // The first one, at the start, makes no calls.
    assert.equal(await stub.calls(), 3 * workflows, 'the calls that the stub got');
    return cases;
  } finally {
    await stub.stop();
  }
}

export async function submitted(session, options) {
  await warmUp(session, 'run', options);
  const cpuBefore = session.cpuMs();
  const began = performance.now();
  const load = await session.load('submit', { connections: CONNECTIONS, seconds: options.seconds });
  await session.drain();
  const seconds = (performance.now() - began) / 1000;
  const cpu = 1000 * (session.cpuMs() - cpuBefore) / load.count;
  await session.checkStore('completed');
  for (const data of await session.results(load, RESULTS_READ)) assert.deepEqual(data, afterSteps(data.n));
  return { [CONNECTIONS]: { rate: load.count / seconds, accepted: load.rate, cpu } };
}
