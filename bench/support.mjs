// What the parts of the benchmark share.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

export const execute = promisify(execFile);
export const here = (name) => new URL(name, import.meta.url).pathname;
const TMPFS = 0x01021994;
const LOG_LENGTH = 4000;

// The ports are fixed, because the benchmark has a network namespace to itself.
export const local = (port) => `http://127.0.0.1:${port}`;

export async function post(url, body) {
  const headers = { 'content-type': 'application/json', accept: 'application/json' };
  const response = await fetch(url, { method: 'POST', headers, body: JSON.stringify(body), signal: AbortSignal.timeout(10_000) });
  assert(response.ok, `${url}: ${response.status}`);
  return response.json();
}

// Unless a pause is given, it grows with the wait, so that the time of success is known to 1 ms or 2%.
export async function retry(attempt, { everyMs, seconds = 60 } = {}) {
  const began = performance.now();
  const waitedMs = () => performance.now() - began;
  for (; ; await sleep(everyMs ?? waitedMs() / 50)) {
    try {
      return await attempt();
    } catch (error) {
      if (waitedMs() > seconds * 1000) throw error;
    }
  }
}

// A fresh data folder, and programs that end with it.
export function processes() {
  const data = fs.mkdtempSync(here('../build/bench-'));
  assert.notEqual(fs.statfsSync(data).type, TMPFS, 'the checkout is in memory, where a sync costs nothing');
  let [started, log] = [[], ''];
  const killAll = () => started.forEach(({ child, signals }) => child.kill(signals.kill));
  function abandon() {
    killAll();
    fs.rmSync(data, { recursive: true, force: true, maxRetries: 5 });
  }
  process.once('exit', abandon);
  async function end() {
    killAll();
    await Promise.all(started.map(({ ended }) => ended));
    started = [];
  }
  return {
    data,
    end,
    pids: () => started.map(({ child }) => child.pid),
    // The last of what the programs wrote to stderr.
    log: () => log,
    run(command, args, env, { kill = 'SIGKILL', close = 'SIGTERM' } = {}) {
      const child = spawn(command, args, { env: { HOME: data, ...env }, stdio: ['ignore', 'ignore', 'pipe'] });
      child.stderr.on('data', (text) => (log = (log + text).slice(-LOG_LENGTH)));
      started.push({ child, signals: { kill, close }, ended: once(child, 'exit') });
      return child.pid;
    },
    // Lets each program stop in good order, the last one first.
    async close() {
      for (const { child, signals, ended } of started.toReversed()) {
        child.kill(signals.close);
        await ended;
      }
      started = [];
    },
    async stop() {
      process.off('exit', abandon);
      await end();
      fs.rmSync(data, { recursive: true });
    },
  };
}

// Gives the figures that answers.lua prints.
export async function wrk(script, url, { connections, seconds }, args) {
  const { stdout, stderr } = await execute('wrk', [
    '--threads=1', `--connections=${connections}`, `--duration=${Math.ceil(seconds)}`, '--timeout=60',
    `--script=${script}`, url, '--', ...args,
  ], { cwd: here('.') });
  const result = JSON.parse(stdout.slice(stdout.lastIndexOf('{')));
  assert(result.right > 0 && result.wrong === 0, `${result.wrong} wrong answers, such as: ${stderr}`);
  return result;
}

export const percentile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.min(Math.floor(values.length * share), values.length - 1)];

// The first column is aligned to the left, and the others to the right.
export function printTable(rows) {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  for (const [name, ...cells] of rows) {
    console.log(['', name.padEnd(widths[0]), ...cells.map((cell, i) => cell.padStart(widths[i + 1]))].join('  ').trimEnd());
  }
}
