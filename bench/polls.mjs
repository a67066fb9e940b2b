// What held long polls cost: each on its own connection, for its own instance.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import http from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { akis } from './engines.mjs';
import { post, retry } from './support.mjs';

export const defaults = { polls: 10_000 };

const IDLE_SECONDS = 10;

async function inParallel(count, each) {
  let next = 0;
  await Promise.all(Array.from({ length: 32 }, async () => {
    while (next < count) await each(next++);
  }));
}

const read = (file) => fs.readFileSync(`/proc/${file}`, 'utf8');
const residentMb = (pid) => Number(read(`${pid}/status`).match(/VmRSS:\s+(\d+)/)[1]) * 1024 / 1e6;
const cpuMs = (pid) => fs.readdirSync(`/proc/${pid}/task`)
  .reduce((sum, task) => sum + parseInt(read(`${pid}/task/${task}/schedstat`), 10) / 1e6, 0);

const hold = ({ url, tag }) => new Promise((resolve, reject) => {
  const headers = { 'if-none-match': tag, prefer: 'wait=600' };
  http.get(`${url}/functions/state`, { agent: false, headers }, (response) => resolve(json(response))).on('error', reject);
});

export async function run({ polls: count }) {
  const engine = await akis();
  try {
    const instances = [];
    const base = `${engine.url}/api/v1/bench/workflows/waiting/instances`;
    await inParallel(count, async (n) => {
      const url = `${base}/${(await post(`${base}/start?sync=true`, { n })).id}`;
      instances[n] = { url, tag: (await (await fetch(`${url}/functions/state`)).json()).eTag };
    });

    const before = residentMb(engine.pid);
    const held = [];
    for (const instance of instances) {
      if (held.push(hold(instance)) % 500 === 0) await sleep(10); // Within the listen backlog.
    }
    await retry(() => assert(fs.readdirSync(`/proc/${engine.pid}/fd`).length > count));
    await sleep(6000); // Until the connections that made the instances have closed.
    const idleFrom = cpuMs(engine.pid);
    await sleep(IDLE_SECONDS * 1000);
    const [idleMs, after] = [cpuMs(engine.pid) - idleFrom, residentMb(engine.pid)];

    await inParallel(count, async (n) => {
      await (await fetch(`${instances[n].url}/transitions/signal`, { method: 'PATCH' })).text();
      assert.notEqual((await held[n]).status.code, 'A', 'a poll did not hold');
    });
    console.log(`${count} held polls:\n  ${(after - before).toFixed(1)} MB more resident (${after.toFixed(1)} MB in all),` +
      ` ${idleMs.toFixed(1)} ms of CPU in ${IDLE_SECONDS} idle seconds; each woke on its signal.`);
  } finally {
    await engine.stop();
  }
}
