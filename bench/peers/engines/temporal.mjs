// Temporal's development server, on a SQLite file that syncs at each commit. It is not meant for production.
import { once } from 'node:events';
import net from 'node:net';
import { here, retry } from '../../support.mjs';
import { request } from '../client.mjs';
import { FRONT_PORT } from '../services/front.mjs';
import { NO_TRACKING, drained, frontRoutes, runService } from './service.mjs';

const GRPC_PORT = 7233;
// As they are, these let the one shard hand out 20 tasks a second, and spread one worker over four queues.
const TUNING = ['history.transferProcessorMaxPollRPS=10000', 'matching.numTaskqueueReadPartitions=1', 'matching.numTaskqueueWritePartitions=1'];
const statuses = { completed: 'Completed', waiting: 'Running' };

async function listening() {
  const socket = net.connect(GRPC_PORT, '127.0.0.1');
  await once(socket, 'connect');
  socket.destroy();
}

const withActivities = (kind) => ({
  needs: ['sdks', 'temporal'],
  port: FRONT_PORT,
  spentLogs: ['*-wal', '*-shm'],
  drained,
  count: (state) => request(FRONT_PORT, `/count/${statuses[state]}`),
  async start(site) {
    site.run(here('../.deps/temporal/bin/temporal'), ['server', 'start-dev', '--headless', '--ip', '127.0.0.1', '--port', GRPC_PORT,
      '--db-filename', `${site.data}/temporal.db`, '--disable-config-file',
      '--sqlite-pragma', 'journal_mode=WAL', '--sqlite-pragma', 'synchronous=FULL',
      ...TUNING.flatMap((setting) => ['--dynamic-config-value', setting])],
    { ...NO_TRACKING, TEMPORAL_VERSION_CHECK_DISABLED: '1' });
    await retry(listening);
    runService(site, 'temporal', [`127.0.0.1:${GRPC_PORT}`, kind]);
  },
});

export const temporal = { ...withActivities('ordinary'), title: 'Temporal', variant: true, routes: frontRoutes('run', 'submit', 'result', 'calls') };

// Local activities are faster, but are recorded together when a workflow task ends. As they are not
// durable one by one, they are left out of W4. W3's only step is recorded before its wait.
export const temporalLocal = {
  ...withActivities('local'),
  title: 'Temporal, local activities',
  routes: frontRoutes('run', 'submit', 'result', 'park', 'signal', 'wait'),
};
