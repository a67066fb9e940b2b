// Akis on a PostgreSQL server that is set up as that of DBOS is.
import { AKIS_PORT, launch } from '../../akis.mjs';
import { retry } from '../../support.mjs';
import { request } from '../client.mjs';
import { DATABASE_URL, startPostgres } from '../postgres.mjs';
import { akis } from './akis.mjs';
import { dbos } from './dbos.mjs';

// Requests go to the first node, and polls to the last.
export function akisCluster(nodes) {
  const ports = Array.from({ length: nodes }, (_, i) => AKIS_PORT + i);
  return {
    ...akis,
    title: 'Akis, on PostgreSQL',
    needs: ['postgresql'],
    ports,
    pollPort: ports.at(-1),

    async start(site, fresh) {
      await startPostgres(site, fresh);
      for (const port of ports) launch(site, { port, store: DATABASE_URL });
      for (const port of ports) await retry(() => request(port, '/ready'));
    },
  };
}

const { run, submit, calls } = akis.routes;
export const akisPostgres = { ...akisCluster(1), variant: true, rival: dbos, routes: { run, submit, calls } };
