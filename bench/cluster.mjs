// Several nodes on one PostgreSQL server: W1 and W4, and a poll that wakes on another node's commit.
import { akisCluster } from './peers/engines/akis-postgres.mjs';
import { wakeSome } from './peers/footprint.mjs';
import { withSession } from './peers/session.mjs';
import { startStub } from './peers/stub.mjs';
import { printTable } from './support.mjs';

export const defaults = { nodes: ['1', '2', '3'], seconds: 4 };
export const needs = () => ['wrk', 'nginx', 'postgresql'];

const CONNECTIONS = 192; // In all.
const PARKED = 1000;
const WAKE_TARGET_MS = 10;

async function rate(session, route, seconds) {
  const { ports } = session.engine;
  const loads = await Promise.all(ports.map((port) => session.load(route, { connections: CONNECTIONS / ports.length, seconds, port })));
  return loads.reduce((sum, load) => sum + load.rate, 0);
}

async function measure(session, seconds) {
  await session.start();
  const parked = await session.load('park', { connections: 16, seconds: 60, most: PARKED });
  await session.drain();
  const { wake, wake99 } = await wakeSome(session, parked);
  const rates = [];
  for (const route of ['run', 'calls']) {
    await rate(session, route, 1);
    rates.push(Math.round(await rate(session, route, seconds)).toLocaleString('en'));
  }
  await session.checkStore('completed');
  return [...rates, wake.toFixed(1), wake99.toFixed(1), wake < WAKE_TARGET_MS ? 'met' : 'MISSED'];
}

export async function run({ nodes, seconds }) {
  const stub = await startStub();
  try {
    const rows = [];
    for (const count of nodes) rows.push([count, ...await withSession(akisCluster(Number(count)), (session) => measure(session, seconds))]);
    console.log(`Nodes on one PostgreSQL, sharing ${CONNECTIONS} connections. A poll waits on the last node, and its signal goes to the first:`);
    printTable([['nodes', 'W1, completed/s', 'W4, completed/s', 'wake p50, ms', 'wake p99, ms', `p50 < ${WAKE_TARGET_MS}`], ...rows]);
  } finally {
    await stub.stop();
  }
}
