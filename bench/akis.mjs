// Starts Akis for the parts of the benchmark. The variable AKIS names another program than build/akis.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import path from 'node:path';
import { here, local, processes, retry } from './support.mjs';

export const AKIS_PORT = 4201;
const program = process.env.AKIS ?? here('../build/akis');

// Returns the server's process id, without waiting for it to be ready.
export const launch = ({ data, run }, { definitions = here('workflows'), port = AKIS_PORT, store, flags = [], env } = {}) =>
  run(program, ['serve', definitions, ...(store ? ['--store', store] : ['--data', data]), '--listen', `127.0.0.1:${port}`, ...flags], env);

// A server on a fresh data folder. `settings` are those of `launch`.
export async function akis(settings) {
  const site = processes();
  const url = local(settings?.port ?? AKIS_PORT);
  const { data, end, log, stop } = site;
  const sql = (statement, ...flags) => execFileSync('sqlite3', [...flags, path.join(data, 'akis.db'), statement], { encoding: 'utf8' }).trim();
  async function up() {
    const pid = launch(site, settings);
    await retry(async () => assert((await fetch(`${url}/ready`)).ok));
    return pid;
  }
  return {
    pid: await up(),
    data,
    log,
    stop,
    url,
    path: '/api/v1/bench/workflows/three-steps/instances/start?sync=true',
    read: (statement) => sql(statement, '-readonly'),
    // Lets `change` write to the store while the server is down.
    async alter(change) {
      await end();
      change(sql);
      this.pid = await up();
    },
  };
}
