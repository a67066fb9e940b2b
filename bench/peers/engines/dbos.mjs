// DBOS, on a PostgreSQL server of its own.
import { DATABASE_URL, selectNumber, startPostgres } from '../postgres.mjs';
import { FRONT_PORT } from '../services/front.mjs';
import { drained, frontRoutes, runService } from './service.mjs';

const statuses = { completed: 'SUCCESS', waiting: 'PENDING' };

export const dbos = {
  title: 'DBOS',
  needs: ['sdks', 'postgresql'],
  port: FRONT_PORT,
  routes: frontRoutes('run', 'submit', 'result', 'calls', 'park', 'signal', 'wait'),
  spentLogs: ['pg_wal'],
  drained,
  count: (state) => selectNumber(`SELECT count(*) FROM dbos.workflow_status WHERE status = '${statuses[state]}'`),

  async start(site, fresh) {
    await startPostgres(site, fresh);
    runService(site, 'dbos', [DATABASE_URL]);
  },
};
