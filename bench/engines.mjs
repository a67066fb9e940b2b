// Starts each engine on a fresh data folder. An engine is { url, path, pid, completed, stop }.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import path from 'node:path';
import { here, local, post, processes, retry } from './support.mjs';

export async function akis() {
  const { data, run, end, stop } = processes();
  const sql = (statement, ...flags) => execFileSync('sqlite3', [...flags, path.join(data, 'akis.db'), statement], { encoding: 'utf8' }).trim();
  async function up() {
    const pid = run(here('../build/akis'), ['serve', here('workflows'), '--data', data]);
    await retry(async () => assert((await fetch(`${local(4201)}/ready`)).ok));
    return pid;
  }
  return {
    pid: await up(),
    stop,
    url: local(4201),
    path: '/api/v1/bench/workflows/three-steps/instances/start?sync=true',
    completed: () => Number(sql("SELECT count(*) FROM instances WHERE status = 'C'", '-readonly')),
    read: (statement) => sql(statement, '-readonly'),
    // Lets `change` write to the store while the server is down.
    async alter(change) {
      await end();
      change(sql);
      this.pid = await up();
    },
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
