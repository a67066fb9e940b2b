// `akis store copy`, from a data folder into PostgreSQL.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { test } from 'node:test';
import { probe } from './calling.mjs';
import { after, call, finish, gated, manual, passing, straight, subflow, workflow } from './definitions.mjs';
import { fire, listed, on, tick } from './eventful.mjs';
import { fill, keys, searchable } from './lists.mjs';
import { password } from './postgres.mjs';
import { assert, binary, latch, mock, placeOf, Server, serve, tempFolder, until } from './support.mjs';

function run(...args) {
  const child = spawn(binary, args);
  const said = { out: '', err: '' };
  child.stdout.on('data', (text) => (said.out += text));
  child.stderr.on('data', (text) => (said.err += text));
  return Object.assign(once(child, 'close').then(([status]) => {
    assert.doesNotMatch(said.out + said.err, new RegExp(`${password}|Sanitizer|runtime error`));
    return { status, ...said };
  }), { child });
}

const copy = (from, to) => run('store', 'copy', '--data', from.data, '--store', to.storeUrl);
const emptyTarget = (t, folder = tempFolder(t)) => new Server(t, folder, { store: 'postgres' }).prepare();

async function assertCopied(from, to) {
  const { status, out, err } = await copy(from, to);
  assert.equal(status, 0, err);
  return out;
}

async function assertRefused(running, cause, expected = 1) {
  const { status, err } = await running;
  assert.match(err, cause);
  assert.equal(status, expected);
}

// A stopped server with one waiting instance.
async function smallSource(t) {
  const source = await serve(t, gated('job', []), { store: 'sqlite' });
  await source.begin('job', { key: 'one' }, { headers: { 'idempotency-key': 'k' } });
  await source.stop();
  return source;
}

test('all that a killed server held carries on in PostgreSQL', async (t) => {
  const moved = latch();
  const partner = await mock(t, () => moved);
  const source = await serve(t, [
    workflow('order', { open: { transitions: [tick(), manual('pack', 'packed')] }, packed: { transitions: [on('ship', 'done')] }, done: finish },
      { schema: { properties: { total: searchable({ type: 'number' }), note: searchable({ type: 'string' }) } } }),
    workflow('parent', { inside: subflow('child', 'done', { mapping: passing('{}', '{ got: body.answer }') }), done: finish }),
    gated('child', []),
    workflow('alarm', { set: { transitions: [after('ring', 'done', 'PT2S')] }, done: finish }),
    straight('caller', [call('tell', partner.url)]),
    straight('keeper', [probe('got', 'store', { command: 'get' }, 'Object.assign(task, data.config);')]),
    workflow('clock', { done: finish }, { schedule: { cron: '* * * * * *' } }),
  ], { store: 'sqlite' });
  const kept = async (akis, config) => (await akis.start('keeper', { config })).json.attributes.got.data;
  const schedule = async (akis) => (await akis.send('/api/v1/test/workflows/clock/schedule')).json;
  const keyed = { headers: { 'idempotency-key': 'first' } };
  // Over 8 MiB as JSON, so that its table goes in two parts.
  const large = { text: 'ğ\\\t\n\0'.repeat(620_000), empty: '' };

  await fill(source, 'order', { large, a: { total: 5, note: 'x'.repeat(9000) }, 'b\'"ç': { total: 70 } });
  const first = await source.start('order', { key: 'c', attributes: { total: 9 } }, keyed);
  await fire(source, 'tick', { id: 'e-1', instanceKey: 'c', body: { n: 1 } });
  await fire(source, 'ship', { instanceKey: 'c' });
  await source.begin('parent', { key: 'p' });
  await kept(source, { command: 'set', key: 'k', value: [1] });
  await source.publish(gated('published', []));
  await source.begin('caller', { key: 'c' }, { sync: false });
  await until(() => partner.calls.length);
  const { since } = await until(async () => (await schedule(source)).since && schedule(source));
  await source.begin('alarm', { key: 'a' });
  await source.kill();

  const files = () => ['akis.db', 'akis.db-wal'].map((name) => fs.readFileSync(`${source.data}/${name}`));
  const before = files();
  const target = await emptyTarget(t, source.folder);
  const said = await assertCopied(source, target);
  assert(files().every((bytes, i) => bytes.equals(before[i])));
  assert.match(said, /^documents: sent 2 of 2 rows\ndocuments: read back 2 of 2 rows$[^]*^Copied and verified \d+ rows/m);
  const tables = source.sql("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND name <> 'meta'").split('\n');
  const counts = tables.map((name) => `SELECT '${name}', count(*) FROM ${name};`).join('');
  assert.equal(target.sql(counts), source.sql(counts));
  assert.equal(target.sql("SELECT orphaned FROM instances WHERE flow = 'caller'"), '1');

  moved.open();
  await target.up();
  await target.instance('caller', 'c').reaches('done/C');
  assert.deepEqual(partner.calls.map(({ key }) => key), Array(2).fill(partner.calls[0].key));
  assert.deepEqual(await target.instance('order', 'large').data(), large);
  assert.equal((await target.start('order', { key: 'c', attributes: { total: 9 } }, keyed)).text, first.text);
  assert.deepEqual(await kept(target, { key: 'k' }), [1]);

  await fill(target, 'order', { d: { total: 8 } });
  assert.equal(await keys(target, 'order', { filter: { attributes: { total: { gt: 5 } } }, sort: { field: 'attributes.total', direction: 'asc' } }), 'd c b\'"ç');

  assert.equal((await fire(target, 'tick', { id: 'e-1', instanceKey: 'c', body: { n: 1 } })).json.duplicate, true);
  await fire(target, 'tick', { instanceKey: 'c', body: { n: 2 } });
  const order = target.instance('order', 'c');
  assert.equal(placeOf(await order.fire('pack')), 'done/C');
  assert.deepEqual(await order.hops(), ['start', 'tick', 'tick', 'pack', 'ship']);
  assert.deepEqual((await listed(target)).map(({ number, status }) => `${number} ${status}`), ['1 applied', '2 applied', '3 applied']);

  const parent = target.instance('parent', 'p');
  await parent.fire('go', { answer: 42 });
  await parent.reaches('done/C');
  assert.equal((await parent.data()).got, 42);

  assert.equal(placeOf(await target.start('published')), 'wait/A');
  assert.equal((await target.publish(gated('another', []))).status, 200);
  await target.instance('alarm', 'a').reaches('done/C');
  const now = Date.now();
  await until(async () => Date.parse((await schedule(target)).last?.scheduledAt) > now - 1000);
  assert.equal((await schedule(target)).since, since);
});

test('a copy that fails or is killed leaves no store to serve, and can be run again', async (t) => {
  const source = await smallSource(t);
  const target = await emptyTarget(t, source.folder);
  await (await target.up()).stop();
  const indexes = () => target.sql('SELECT indexdef FROM pg_indexes WHERE schemaname = current_schema() ORDER BY 1');
  const original = indexes();
  const meddle = (body) => target.sql(`CREATE OR REPLACE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN ${body} END';
    CREATE OR REPLACE TRIGGER meddling BEFORE INSERT ON receipts FOR EACH ROW EXECUTE FUNCTION meddle()`);

  meddle('NEW.expires_at := NEW.expires_at + 1; RETURN NEW;');
  await assertRefused(copy(source, target), /the table "receipts": the rows that were read back differ/);
  meddle('RETURN NULL;');
  await assertRefused(copy(source, target), /the source has 1 rows, and the target 0/);

  meddle('PERFORM pg_sleep(60); RETURN NEW;');
  const copying = copy(source, target);
  const sleeper = await until(() => target.sql("SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"));
  copying.child.kill('SIGKILL');
  await copying;
  target.sql(`SELECT pg_terminate_backend(${sleeper})`);
  assert.equal(target.sql('SELECT count(*) FROM instances'), '0');
  const early = Object.assign(new Server(t, source.folder, { store: 'postgres' }), { storeUrl: target.storeUrl });
  assert.match(await early.refusal(), /a copy into it has not finished/);

  target.sql('DROP TRIGGER meddling ON receipts');
  await assertCopied(source, target);
  assert.equal(indexes(), original);
  await target.up();
  assert.equal(placeOf(await target.instance('job', 'one').fire('go')), 'done/C');
});

test('a copy refuses stores that are in use, missing, full, or of another shape', async (t) => {
  const source = await smallSource(t);
  const target = await emptyTarget(t);

  await source.up();
  await assertRefused(copy(source, target), /cannot copy from the data folder .*: it is locked by another Akis server/);
  await source.stop();
  const missing = `${tempFolder(t)}/none`;
  await assertRefused(copy({ data: missing }, target), /none: No such file/);
  assert(!fs.existsSync(missing));
  await assertRefused(copy({ data: tempFolder(t) }, target), /its akis.db: No such file/);
  await assertRefused(copy({ data: tempFolder(t, { 'akis.db': '' }) }, target), /its akis.db is not a store/);
  await assertRefused(copy(source, { storeUrl: target.storeUrl.replace(password, `${password}-not`) }), /password authentication failed/);

  await target.up();
  await assertRefused(copy(source, target), /cannot copy into the PostgreSQL store: a server is using it/);
  await target.stop();

  for (const [store, change, undo, cause] of [
    [source, 'PRAGMA user_version = 99', 'PRAGMA user_version = 1', /from a newer Akis/],
    [source, 'CREATE TABLE novel (n INTEGER)', 'DROP TABLE novel', /no place for the table "novel"/],
    [source, 'ALTER TABLE kept ADD novel', 'ALTER TABLE kept DROP novel', /no place for the column "novel" of the table "kept"/],
    [source, 'ALTER TABLE meta ADD novel', 'ALTER TABLE meta DROP novel', /meta has a column that would be lost/],
    [target, 'ALTER TABLE kept ADD novel text', 'ALTER TABLE kept DROP novel', /"kept" has a column that the source lacks/],
    [source, "UPDATE instances SET due_at = 'soon'", 'UPDATE instances SET due_at = NULL', /"due_at" has a value of another type/],
  ]) {
    store.sql(change);
    await assertRefused(copy(source, target), cause);
    store.sql(undo);
  }

  await assertCopied(source, target);
  await assertRefused(copy(source, target), /it is not empty: its table "\w+" has rows/);
  await target.up();
});

test('the command line is explained, and a stray URL is not repeated', async () => {
  const url = `postgres://akis:${password}@host.invalid/akis`;
  assert.match((await run('store', 'copy', '--help')).out, /^usage: akis store copy[^]*--store URL/);
  assert.match((await run('--help')).out, /akis store copy/);
  for (const [args, cause] of [
    [['store', 'copy'], /needs --store/],
    [['store', 'copy', '--stor', url], /did you mean --store\?/],
    [['store', 'copy', '--listen', 'x'], /there is no flag --listen/],
    [['store', 'copy', 'folder', '--store', url], /goes after --data/],
    [['store', 'copy', url], /URL goes after --store/],
    [['store', 'copy', '--data', url, '--store', url], /URL goes after --store/],
    [['store', url], /there is no command "store postgres"/],
  ]) await assertRefused(run(...args), cause, 2);
});
