// Starting on PostgreSQL: what stops it, and what the store makes sure of for itself.
import { spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import net from 'node:net';
import { once } from 'node:events';
import { test } from 'node:test';
import { finish, manual, set, workflow } from './definitions.mjs';
import { event, fire, listed, on } from './eventful.mjs';
import { password, psql } from './postgres.mjs';
import { assert, binary, ownPostgres, placeOf, serve, Server, tempFolder, until } from './support.mjs';

const order = workflow('order', {
  open: { transitions: [manual('close', 'done', { onExecutionTasks: [set('{ closed: true }')] }), on('sign', 'done')] },
  done: finish,
}, { event });

const prepared = (t, store = 'postgres') => new Server(t, tempFolder(t, { 'order.json': order }), { store }).prepare();
const inSchema = (url, schema) => `${url}&options=-csearch_path%3D${schema}`;

async function assertRefused(akis, url, cause) {
  Object.assign(akis, { storeUrl: url, log: '' });
  assert.match(await akis.refusal(), cause);
  assert.doesNotMatch(akis.log + akis.banner, /s3cret/);
  Object.assign(akis, { storeUrl: akis.directUrl, process: undefined, refused: false });
}

// Gives its name, and the URL that logs in with it.
function createRole(akis) {
  const role = `role_${randomBytes(6).toString('hex')}`;
  akis.sql(`CREATE ROLE ${role} LOGIN PASSWORD '${password}'`);
  return [role, akis.directUrl.replace('akis:', `${role}:`)];
}

test('a wrong URL, password or database stops the start, and the password is never printed', async (t) => {
  const akis = await prepared(t);
  const closed = net.createServer();
  await once(closed.listen(0, '127.0.0.1'), 'listening');
  const { port } = closed.address();
  await once(closed.close(), 'close');
  const url = akis.directUrl;
  for (const [wrong, cause] of [
    [url.replace('postgres:', 'postgre:'), /--store takes a URL like/],
    [`${url}&colour=red`, /has an option that libpq does not know/],
    [url.replace(password, `a@${password}`), /the URL is ambiguous/],
    [url.replace(password, `${password}2`), /password authentication failed for user "akis"/],
    [akis.postgres.url('absent'), /database "absent" does not exist/],
    [akis.postgres.url(akis.database, port), /Connection refused/],
    [inSchema(url, 'absent'), /the search_path names no schema/],
    [`${url}&options=-cdefault_transaction_read_only%3Don`, /it is read-only/],
  ]) await assertRefused(akis, wrong, cause);

  for (const args of [[url], ['--data', url]]) {
    akis.args = args;
    await assertRefused(akis, url, /a database's URL goes after --store/);
  }
  akis.args = ['--data', './akis-data'];
  await assertRefused(akis, url, /give only one of --data .* and --store/);
  akis.args = [];
  await akis.up();
  assert.match(akis.banner, /with its data in PostgreSQL/);
  assert.doesNotMatch(akis.log + akis.banner, /s3cret/);
});

test('an empty AKIS_STORE does not mean a folder', (t) => {
  const cwd = tempFolder(t, { 'order.json': order });
  const { status, stderr } = spawnSync(binary, ['serve', '--listen', '127.0.0.1:0'], { cwd, env: { AKIS_STORE: '' }, timeout: 20_000 });
  assert.equal(status, 2);
  assert.match(String(stderr), /AKIS_STORE is empty/);
});

test('another encoding and a standby are refused, and a server that does not sync is warned of', async (t) => {
  const postgres = await ownPostgres(t, { wal_level: 'replica' });
  const akis = await prepared(t, postgres);
  akis.sql("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
  await assertRefused(akis, postgres.url('latin'), /has the encoding LATIN1, and Akis needs UTF8/);
  await akis.up();
  await until(() => /PostgreSQL has fsync off/.test(akis.log));
  await akis.stop();

  akis.sql("SELECT lo_create(1); SELECT lo_export(1, 'standby.signal')");
  await postgres.restart();
  await assertRefused(akis, akis.directUrl, /is a read-only standby/);
});

test('tables of the same name, a newer format and missing privileges are refused, and nothing is changed', async (t) => {
  const akis = await prepared(t);
  const [role, asRole] = createRole(akis);
  await assertRefused(akis, asRole, /cannot make the tables.*permission denied for schema public/);
  akis.sql('CREATE TABLE events (mine text)');
  await assertRefused(akis, akis.directUrl, /cannot make the tables.*"events" already exists/);
  assert.equal(akis.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"), 'events');

  akis.sql('DROP TABLE events');
  await (await akis.up()).stop();
  akis.sql(`GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO ${role}; REVOKE DELETE ON inbox FROM ${role}`);
  await assertRefused(akis, asRole, /lacks the privilege DELETE on the table inbox/);
  akis.sql(`GRANT DELETE ON inbox TO ${role}`);
  const modest = await akis.peer({ storeUrl: asRole });
  assert.equal(placeOf(await (await modest.begin('order')).fire('close')), 'done/C');
  await modest.stop();

  akis.sql('UPDATE akis_format SET version = 2');
  await assertRefused(akis, akis.directUrl, /format version 2, from a newer Akis/);
});

test('nodes that start together make the tables once, and each schema is a store of its own', async (t) => {
  const akis = await prepared(t);
  akis.sql('CREATE SCHEMA one; CREATE SCHEMA two');
  const [first, second, third, apart] = await Promise.all(['one', 'one', 'one', 'two']
    .map((schema) => akis.peer({ storeUrl: inSchema(akis.directUrl, schema) })));
  const { id } = await first.begin('order', { key: 'k' });
  assert.equal(placeOf(await second.instance('order', id).fire('close')), 'done/C');
  assert.equal(await third.instance('order', 'k').where(), 'done/C');
  assert.equal((await apart.instance('order', 'k').get()).status, 404);
  assert.equal(akis.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), '0');
});

test('a node can no longer commit once a newer one has changed the format', async (t) => {
  const akis = await serve(t, order, { store: 'postgres' });
  const instance = await akis.begin('order');
  akis.sql("BEGIN; UPDATE akis_format SET version = 2; SELECT akis_end(id, 'outdated') FROM nodes; COMMIT");
  assert.equal((await instance.fire('close')).status, 503);
  assert.equal(akis.sql('SELECT revision FROM instances'), '1');
  await until(async () => /newer Akis/.test((await akis.send('/ready')).text));
  assert.equal((await instance.fire('close')).status, 503);
});

test("commits are synchronous and read committed, whatever the database's settings", async (t) => {
  const akis = await prepared(t);
  akis.sql(`ALTER DATABASE ${akis.database} SET synchronous_commit = off;
    ALTER DATABASE ${akis.database} SET default_transaction_isolation = serializable`);
  await akis.up();
  akis.sql(`ALTER TABLE history ADD made_with text
    DEFAULT current_setting('synchronous_commit') || ', ' || current_setting('transaction_isolation')`);
  await (await akis.begin('order')).fire('close');
  assert.equal(akis.sql('SELECT DISTINCT made_with FROM history'), 'on, read committed');
});

test('bytes that are not UTF-8 in a key or an id do not fail the store', async (t) => {
  const akis = await serve(t, order, { store: 'postgres' });
  assert.equal((await akis.send('/api/v1/test/workflows/order/instances/caf%C3')).status, 404);
  assert.deepEqual(await listed(akis, 'instance=caf%C3'), []);
  const bytes = (body) => Buffer.from(JSON.stringify(body)); // Before a string, Node would send the headers as UTF-8.
  const instance = await akis.begin('order', bytes({ key: 'k', attributes: { text: 'a\0b' } }), { headers: { 'user-agent': 'caf\xe9' } });
  await fire(akis, 'sign', bytes({ instanceKey: 'k' }), { 'ce-id': 'caf\xe9' });
  assert.equal(await instance.where(), 'done/C');
  assert.equal((await instance.data()).text, 'a\0b');
  assert.deepEqual((await listed(akis, 'instance=k')).map(({ id }) => id), ['caf\ufffd']);
  assert.doesNotMatch(akis.log, /failing/);
});

test('plans that were made for an empty store do not go through a full one', async (t) => {
  const akis = await serve(t, order, { store: 'postgres' });
  const live = async (key) => assert.equal(placeOf(await (await akis.begin('order', { key })).fire('close')), 'done/C');
  await live('first');
  akis.sql('ANALYZE');
  await live('second');
  akis.sql(`ALTER TABLE instances SET (autovacuum_enabled = off);
    INSERT INTO instances SELECT copy.* FROM instances i, generate_series(1, 10000) n,
    jsonb_populate_record(i, jsonb_build_object('id', uuid_send(gen_random_uuid()), 'key', n)) copy WHERE i.key = 'first';
    SELECT pg_stat_force_next_flush()`);
  await until(() => akis.sql("SELECT reltuples > 5000 FROM pg_class WHERE oid = 'instances'::regclass") === 't');
  akis.sql('SELECT pg_stat_reset()');
  for (let i = 0; i < 10; i++) await live(`later-${i}`);

  // A connection reports its counts when it ends, if not before.
  await akis.stop();
  await until(() => psql(akis.postgres.url(), `SELECT count(*) FROM pg_stat_activity WHERE datname = '${akis.database}'`) === '0');
  const [{ pages, scanned }] = akis.rows(`SELECT idx_blks_read + idx_blks_hit AS pages, seq_tup_read AS scanned
    FROM pg_statio_user_tables JOIN pg_stat_user_tables USING (relid, relname) WHERE relname = 'instances'`);
  assert(pages > 0 && pages < 1000 && scanned < 1000, `${pages} pages of indexes were read, and ${scanned} rows scanned`);
});
