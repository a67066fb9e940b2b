// Starts each engine on a fresh data folder. An engine is { url, path, pid, completed, stop }.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const here = (name) => new URL(name, import.meta.url).pathname;
const TMPFS = 0x01021994;

// The ports are fixed, because the benchmark has a network namespace to itself.
const local = (port) => `http://127.0.0.1:${port}`;

export async function post(url, body) {
  const headers = { 'content-type': 'application/json', accept: 'application/json' };
  const response = await fetch(url, { method: 'POST', headers, body: JSON.stringify(body), signal: AbortSignal.timeout(10_000) });
  assert(response.ok, `${url}: ${response.status}`);
  return response.json();
}

export async function retry(attempt) {
  for (const end = Date.now() + 60_000; ; await sleep(100)) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > end) throw error;
    }
  }
}

function processes() {
  const data = fs.mkdtempSync(here('../build/bench-'));
  assert.notEqual(fs.statfsSync(data).type, TMPFS, 'the checkout is in memory, where a sync costs nothing');
  const started = [];
  const kill = () => started.forEach(({ child }) => child.kill('SIGKILL'));
  process.once('exit', kill);
  return {
    data,
    run(command, args, env) {
      const child = spawn(command, args, { env: { HOME: data, ...env }, stdio: 'ignore' });
      started.push({ child, ended: once(child, 'exit') });
      return child.pid;
    },
    async stop() {
      process.off('exit', kill);
      kill();
      await Promise.all(started.map(({ ended }) => ended));
      fs.rmSync(data, { recursive: true });
    },
  };
}

export async function akis() {
  const { data, run, stop } = processes();
  const pid = run(here('../build/akis'), ['serve', here('workflows'), '--data', data]);
  await retry(async () => assert((await fetch(`${local(4201)}/ready`)).ok));
  const count = "SELECT count(*) FROM instances WHERE status = 'C'";
  return {
    pid,
    stop,
    url: local(4201),
    path: '/api/v1/bench/workflows/three-steps/instances/start?sync=true',
    completed: () => Number(execFileSync('sqlite3', ['-readonly', path.join(data, 'akis.db'), count])),
  };
}

// One partition, in place of the default 24, nearly doubles its throughput on two cores.
export const restate = (route) => async () => {
  const { data, run, stop } = processes();
  const [ingress, admin, endpoint] = [8080, 9070, 9080];
  const server = here(`node_modules/@restatedev/restate-server-linux-${process.arch}/bin/restate-server`);
  run(server, ['--base-dir', data, '--listen-mode', 'tcp', '--bind-ip', '127.0.0.1', '--advertised-host', '127.0.0.1',
    '--default-num-partitions', '1', '--log-filter', 'warn'],
  { RESTATE_DISABLE_TELEMETRY: 'true', DO_NOT_TRACK: '1', AWS_EC2_METADATA_DISABLED: 'true' });
  run(process.execPath, [here('restate-service.mjs'), endpoint], { NODE_ENV: 'production', RESTATE_LOGGING: 'WARN' });
  await retry(() => post(`${local(admin)}/deployments`, { uri: local(endpoint) }));
  await retry(() => post(local(ingress) + route.replace('#', 'first'), { n: 0 }));
  const query = "SELECT count(*) AS n FROM sys_invocation_status WHERE completion_result = 'success'";
  return {
    stop,
    url: local(ingress),
    path: route,
    completed: async () => (await post(`${local(admin)}/query`, { query })).rows[0].n,
  };
};
