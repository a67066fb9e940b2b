// The workloads of `peers` on a disk whose sync takes 5 ms, beside what that alone would allow.
import { launch } from '../akis.mjs';
import { akis } from '../peers/engines/akis.mjs';
import { withSession } from '../peers/session.mjs';
import { submitted, threeCalls, threeSteps } from '../peers/throughput.mjs';
import { execute, here, printTable } from '../support.mjs';

const SYNC_MS = 5;
const shim = here('../build/slow-sync.so');

const workloads = [
  { title: 'Three steps, sync', commits: 1, measure: threeSteps },
  { title: 'Three steps, async', commits: 1, measure: submitted },
  { title: 'Three calls, sync', commits: 4, measure: threeCalls },
];

const start = (site) => launch(site, { env: { LD_PRELOAD: shim } });

export async function slowDisk({ seconds }) {
  await execute('cc', ['-shared', '-fPIC', `-DSYNC_MS=${SYNC_MS}`, '-o', shim, here('pressure/slow-sync.c')]);
  const options = { connections: [1, 64, 256, 1024], seconds: Math.ceil(seconds / 3) };
  const rows = [[`A sync of ${SYNC_MS} ms`, 'Connections', 'A second', 'Of the ideal']];
  for (const { title, commits, measure } of workloads) {
    const figures = await withSession({ ...akis, start }, (session) => measure(session, options));
    for (const [connections, { rate }] of Object.entries(figures)) {
      const ideal = 1000 * connections / (commits * SYNC_MS);
      rows.push([title, connections, rate.toFixed(0), `${(100 * rate / ideal).toFixed(0)}%`]);
    }
  }
  printTable(rows);
}
