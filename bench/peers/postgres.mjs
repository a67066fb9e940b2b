// An engine's own PostgreSQL server, with the stock settings, which sync at each commit.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { execute, retry } from '../support.mjs';

const PORT = 9432;
export const DATABASE_URL = `postgresql://bench@127.0.0.1:${PORT}/postgres`;

let folder;
const program = (name) => `${folder ??= execFileSync('pg_config', ['--bindir'], { encoding: 'utf8' }).trim()}/${name}`;

// PostgreSQL refuses to run as root, which any user is in the benchmark's namespace. In one more
// user namespace the same user has another name, and still owns the same files.
const unprivileged = (name, args) => ['unshare', ['--user', '--map-user=nobody', '--map-group=nogroup', program(name), ...args]];

export async function startPostgres(site, fresh) {
  const cluster = `${site.data}/postgres`;
  if (fresh) await execute(...unprivileged('initdb', ['-D', cluster, '-U', 'bench', '-A', 'trust', '-E', 'UTF8', '--no-locale']));
  // With these signals it ends its own workers, and frees its shared memory.
  site.run(...unprivileged('postgres', ['-D', cluster, '-h', '127.0.0.1', '-p', PORT, '-k', '']), {}, { kill: 'SIGQUIT', close: 'SIGINT' });
  await retry(() => assert.match(fs.readFileSync(`${cluster}/postmaster.pid`, 'utf8'), /^ready/m));
}

export const selectNumber = async (query) => Number((await execute(program('psql'), [DATABASE_URL, '-XAtc', query])).stdout);
