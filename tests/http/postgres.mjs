// Real PostgreSQL servers for the tests, on loopback and in temporary folders.
//
// With `--test-global-setup=tests/http/postgres.mjs`, all the files of a run share one.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import readline from 'node:readline';

export const password = 's3cret-word';

// The newest of Debian's versions. Its wrappers on the path cost a start of Perl each.
export function program(name) {
  const versions = fs.globSync('/usr/lib/postgresql/*/bin').sort(new Intl.Collator('en', { numeric: true }).compare);
  assert(versions.length, 'the package postgresql is not installed');
  return `${versions.at(-1)}/${name}`;
}

// A shell looks after the server. It passes each line of its input to pg_ctl, and removes all once
// that input closes. The kernel closes it however the tests end, so not even a kill leaves a server.
// It checks passwords by MD5, since SCRAM would take a tenth of the tests' time.
const keeper = `
  trap '' PIPE
  folder=$(mktemp -d /tmp/akis-postgres-XXXXXX) && cd $folder || exit
  echo ${password} >password
  $0/initdb -D data -U akis --pwfile=password -A md5 -E UTF8 --no-locale -N >log 2>&1
  echo "$1" >>data/postgresql.conf
  while read -r order; do
    $0/pg_ctl -D data -l log -s $order >>log 2>&1 </dev/null && echo done || echo "$(tail log | tr '\\n' ' ')"
  done
  $0/pg_ctl -D data -s -m immediate stop
  rm -r $folder`;

const defaults = {
  listen_addresses: '127.0.0.1', unix_socket_directories: '', max_connections: 200,
  fsync: 'off', full_page_writes: 'off', wal_level: 'minimal', max_wal_senders: 0, wal_init_zero: 'off',
};

async function freePort() {
  const probe = net.createServer();
  await once(probe.listen(0, '127.0.0.1'), 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return port;
}

// PostgreSQL refuses to run as root.
function unprivileged() {
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody']));
  return process.getuid() === 0 ? { uid: id('-u'), gid: id('-g') } : {};
}

// The rows as text: a line for each, with | between the columns.
export const psql = (url, statements) =>
  execFileSync(program('psql'), ['-XAtq', '-v', 'ON_ERROR_STOP=1', url],
    { input: statements, encoding: 'utf8', maxBuffer: Infinity, stdio: 'pipe' }).trim();

// Makes every write fail as on a full disk, and gives the function that ends that.
export function refuseWrites(url) {
  const onWrite = (body) =>
    `CREATE OR REPLACE FUNCTION on_write() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ${body}; END $$;`;
  psql(url, `${onWrite('RETURN NULL')}
    SELECT format('CREATE OR REPLACE TRIGGER on_write BEFORE INSERT OR UPDATE OR DELETE ON %I EXECUTE FUNCTION on_write()', tablename)
    FROM pg_tables WHERE schemaname = current_schema() \\gexec
    ${onWrite("RAISE disk_full USING MESSAGE = 'No space left on device'")}`);
  return () => psql(url, onWrite('RETURN NULL'));
}

const emptying = `
  SELECT format('DELETE FROM %I', tablename) FROM pg_tables WHERE schemaname = 'public' AND tablename NOT IN ('akis_format', 'meta')
  UNION ALL SELECT format('SELECT setval(%L, 1, false)', sequencename) FROM pg_sequences \\gexec`;

export class Postgres {
  #keeper;
  #answers;
  #spare;

  constructor(port) {
    this.port = port;
  }

  // A new server, with `settings` for its postgresql.conf. It lasts until close(), or as long as this process.
  static async launch(settings = {}) {
    const made = new Postgres(await freePort());
    const lines = Object.entries({ ...defaults, ...settings, port: made.port }).map(([name, value]) => `${name} = '${value}'`);
    made.#keeper = spawn('sh', ['-c', keeper, program(''), lines.join('\n')],
      { cwd: '/', detached: true, stdio: ['pipe', 'pipe', 'ignore'], ...unprivileged() });
    made.#answers = readline.createInterface(made.#keeper.stdout)[Symbol.asyncIterator]();
    made.#keeper.unref();
    await made.start();
    return made;
  }

  async #order(order) {
    const { stdin, stdout } = this.#keeper;
    stdout.ref();
    stdin.write(`${order}\n`);
    assert.equal((await this.#answers.next()).value, 'done');
    stdout.unref();
  }

  start() {
    return this.#order('start');
  }

  // The mode "immediate" is a crash.
  stop(mode = 'fast') {
    return this.#order(`stop -m ${mode}`);
  }

  async restart(mode) {
    await this.stop(mode);
    await this.start();
  }

  async close() {
    this.#keeper.ref();
    this.#keeper.stdin.end();
    await once(this.#keeper, 'exit');
  }

  url(database = 'postgres', port = this.port) {
    return `postgres://akis:${password}@127.0.0.1:${port}/${database}?sslmode=disable&gssencmode=disable`;
  }

  // The name of a database that is empty, or has an empty store.
  createDatabase() {
    const spare = this.#spare?.pop();
    if (spare) {
      psql(this.url(spare), emptying);
      return spare;
    }
    const name = `test_${randomBytes(6).toString('hex')}`;
    psql(this.url(), `CREATE DATABASE ${name}`);
    return name;
  }

  dropDatabase(name) {
    psql(this.url(), `DROP DATABASE ${name} WITH (FORCE)`);
  }

  // For a database of which only the rows were touched. To empty it is quicker than to make another.
  recycleDatabase(name) {
    if (!this.#spare) process.on('exit', () => this.#spare.forEach((each) => this.dropDatabase(each)));
    (this.#spare ??= []).push(name);
  }
}

let shared;

// The server of the whole run, or else one for this file.
export function sharedPostgres() {
  const port = Number(process.env.TEST_POSTGRES_PORT);
  return (shared ??= port ? Promise.resolve(new Postgres(port)) : Postgres.launch());
}

export async function globalSetup() {
  process.env.TEST_POSTGRES_PORT = (await sharedPostgres()).port;
}

export async function globalTeardown() {
  await (await shared).close();
}
