// Restate with its default log, which syncs, and its default retention. The load goes to its own ingress.
import { here, local, retry } from '../../support.mjs';
import { request } from '../client.mjs';
import { NO_TRACKING, drained, runService } from './service.mjs';

const [INGRESS_PORT, ADMIN_PORT, ENDPOINT_PORT] = [8080, 9070, 9080];
const server = here(`node_modules/@restatedev/restate-server-linux-${process.arch}/bin/restate-server`);
const conditions = { completed: "completion_result = 'success'", waiting: "status = 'suspended'" };

export const restate = {
  title: 'Restate, workflow',
  needs: ['sdks'],
  port: INGRESS_PORT,
  routes: {
    run: '/Steps/#/run',
    submit: '/Steps/#/run/send',
    result: '/restate/workflow/Steps/#/attach',
    calls: '/Calls/#/run',
    park: '/Waiter/#/run/send',
    signal: '/Waiter/#/signal',
    wait: '/restate/workflow/Waiter/#/attach',
  },
  spentLogs: ['*.log', 'LOG*'], // RocksDB's, and its diagnostics.
  keptLogs: ['log-store'], // Its log of commands, which it may trim later.
  drained,

  // One partition, in place of the default 24, nearly doubles its throughput on two cores.
  async start(site, fresh) {
    site.run(server, ['--no-logo', '--base-dir', site.data, '--listen-mode', 'tcp', '--bind-ip', '127.0.0.1',
      '--advertised-host', '127.0.0.1', '--default-num-partitions', '1', '--log-filter', 'warn'],
    { ...NO_TRACKING, RESTATE_DISABLE_TELEMETRY: 'true', AWS_EC2_METADATA_DISABLED: 'true' });
    runService(site, 'restate', [ENDPOINT_PORT], { RESTATE_LOGGING: 'WARN' });
    await retry(() => drained(0)); // Restate would pause before it tried again to reach the service.
    if (fresh) await retry(() => request(ADMIN_PORT, '/deployments', { uri: local(ENDPOINT_PORT) }));
  },

  async count(state) {
    const query = `SELECT count(*) AS n FROM sys_invocation_status WHERE ${conditions[state]}`;
    return (await request(ADMIN_PORT, '/query', { query })).rows[0].n;
  },
};

// The same steps in a plain service, whose invocations have no key.
export const restateService = {
  ...restate,
  title: 'Restate, service',
  variant: true,
  routes: { run: '/Plain/steps', submit: '/Plain/steps/send', calls: '/Plain/calls' },
};
