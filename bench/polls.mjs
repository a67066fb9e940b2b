// What held long polls cost, each on its own connection: for an instance each, and all for one.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { gated } from '../tests/http/definitions.mjs';
import { compare, inParallel, withServers } from './sizes/support.mjs';
import { retry } from './support.mjs';

export const defaults = { polls: 15_000 };

const IDLE_SECONDS = 2;

// Node's own client would take several times as long over an answer as the server does.
function hold(akis, { path, tag }) {
  const socket = net.connect(new URL(akis.url).port, '127.0.0.1');
  socket.write(`GET ${path}/functions/state HTTP/1.1\r\nHost: localhost\r\nIf-None-Match: ${tag}\r\nPrefer: wait=600\r\n\r\n`);
  return { socket, answer: new Promise((resolve, reject) => socket.once('data', resolve).on('error', reject)) };
}

async function measure(akis, polls, instanceCount) {
  const instances = await inParallel(instanceCount, async (n) => {
    const instance = await akis.begin('waiting', { n });
    return Object.assign(instance, { tag: (await instance.poll()).json.eTag });
  });

  const before = akis.megabytes();
  const held = [];
  while (held.length < polls) {
    if (held.push(hold(akis, instances[held.length % instanceCount])) % 500 === 0) await sleep(10); // Within the listen backlog.
  }
  await retry(() => assert(fs.readdirSync(`/proc/${akis.process.pid}/fd`).length > polls));
  await sleep(500);
  const idleFrom = akis.processorMs();
  await sleep(IDLE_SECONDS * 1000);
  const [wakingFrom, after, began] = [akis.processorMs(), akis.megabytes(), performance.now()];

  const fired = await inParallel(instanceCount, async (n) => (await instances[n].fire('go')).ms);
  const answers = await Promise.all(held.map(({ answer }) => answer));
  const [wakingMs, wakingProcessorMs] = [performance.now() - began, akis.processorMs() - wakingFrom];
  for (const answer of answers) assert.match(answer.toString(), /^HTTP\/1.1 200 .*"state":"done"/s);
  for (const { socket } of held) socket.resetAndDestroy();
  const figures = {
    'Memory for each, kB': (after - before) * 1000 / polls,
    'Memory in all, MB': after,
    'Peak memory, MB': akis.megabytes('VmHWM'),
    'Processor time in an idle second, ms': (wakingFrom - idleFrom) / IDLE_SECONDS,
    'The slowest transition, ms': Math.max(...fired),
    'Until all have woken, ms': wakingMs,
    "The server's processor time for that, ms": wakingProcessorMs,
  };
  await akis.stop();
  return figures;
}

export const run = ({ polls }) => withServers(async (serve) => {
  const sizes = [Math.ceil(polls / 10), polls];
  await compare('Polls, for an instance each', sizes, async (size) => measure(await serve([gated('waiting', [])]), size, size));
  await compare('Polls, all for one instance', sizes, async (size) => measure(await serve([gated('waiting', [])]), size, 1));
});
