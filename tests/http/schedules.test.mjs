// Schedules in real time, a tick a second. tests/unit/test_schedules.c has what takes longer.
import fs from 'node:fs';
import { describe, it } from 'node:test';
import { call, component, finish, gated, handler, straight, workflow } from './definitions.mjs';
import { assert, assertProblem, mock, serve, sleep, tempFolder, until } from './support.mjs';

const SECONDLY = '* * * * * *';
const instant = (key, schedule, more) =>
  workflow(key, { done: finish }, { schedule: { cron: SECONDLY, overlap: 'allow', ...schedule }, ...more });
const ask = (akis, flow, options) => akis.send(`/api/v1/test/workflows/${flow}/schedule`, options);
const shown = (akis, flow, wanted) => until(async () => {
  const { json } = await ask(akis, flow);
  return wanted(json) && json;
});
const tickOf = (item) => Date.parse(item.key.replace(/.*-(....)(..)(..)T(..)(..)(..)Z$/, '$1-$2-$3T$4:$5:$6Z'));
const lastTick = (schedule) => Date.parse(schedule.last?.scheduledAt);
const firstTick = (schedule) => Math.floor(Date.parse(schedule.since) / 1000) * 1000 + 1000;

// The ticks that have instances, in the order in which those were made.
async function started(akis, flow) {
  const { json } = await akis.send(`/api/v1/test/workflows/${flow}/instances?pageSize=100`);
  return json.items.sort((a, b) => (a.id < b.id ? -1 : 1)).map(tickOf);
}

async function assertEveryTickOnce(akis, flow) {
  const now = Date.now();
  const schedule = await shown(akis, flow, (s) => lastTick(s) > now - 1000);
  const ticks = await started(akis, flow);
  assert.deepEqual(ticks, ticks.map((_, i) => firstTick(schedule) + i * 1000));
  assert.deepEqual([ticks.includes(lastTick(schedule)), schedule.missed, schedule.skipped], [true, 0, 0]);
}

describe('schedules', { concurrency: true }, () => {
  it('start an instance with the tick in its key and data, whatever its roles and however long its name', async (t) => {
    const long = 'n'.repeat(100);
    const start = { roles: [{ role: 'clerk', grant: 'allow' }] };
    const akis = await serve(t, [instant('w', { data: { book: 'retail' } }, { start }), instant(long)]);
    const schedule = await shown(akis, 'w', (s) => s.last);
    const { scheduledAt, instance } = schedule.last;
    assert.equal(instance.key, `w-${scheduledAt.replace(/[-:]|\.000/g, '')}`);
    await akis.instance('w', instance.key).reaches('done/C');
    assert.deepEqual((await akis.send(instance.href)).json.attributes, { book: 'retail', scheduledAt });
    assert.deepEqual(schedule.next.map((at) => Date.parse(at) - Date.parse(schedule.next[0])), [0, 1000, 2000, 3000, 4000]);
    assert.deepEqual([schedule.timeZone, schedule.catchUp, schedule.data], ['UTC', 'latest', { book: 'retail' }]);

    const { key } = (await shown(akis, long, (s) => s.last)).last.instance;
    assert.match(key, /^n{83}-\d{8}T\d{6}Z$/);
    await akis.instance(long, key).reaches('done/C');
  });

  it('start each tick once and in order under kill -9', async (t) => {
    const flows = ['allow', 'queue'].map((overlap) => instant(overlap, { overlap, catchUp: 'all' }));
    const akis = await serve(t, flows);
    for (const { key } of flows) await shown(akis, key, (s) => s.since);
    for (const intoTickMs of [2, 8, 15, 30]) {
      await sleep(1000 - (Date.now() % 1000) + intoTickMs);
      await akis.crash();
    }
    for (const { key } of flows) await assertEveryTickOnce(akis, key);
  });

  it('catch up after downtime as catchUp says', async (t) => {
    const policies = { none: false, latest: undefined, all: true };
    const akis = await serve(t, Object.entries(policies).map(([key, catchUp]) => instant(key, { catchUp })));
    for (const key in policies) await shown(akis, key, (s) => s.last);
    await akis.kill();
    await sleep(3000);
    const back = Date.now();
    await akis.up();
    await assertEveryTickOnce(akis, 'all');
    for (const key of ['none', 'latest']) {
      const schedule = await shown(akis, key, (s) => lastTick(s) > back);
      const ticks = (await started(akis, key)).filter((tick) => tick <= lastTick(schedule));
      assert(schedule.missed >= 2);
      assert.equal(ticks.length + schedule.missed, (lastTick(schedule) - firstTick(schedule)) / 1000 + 1);
      await until(() => akis.log.includes(`schedule test/${key}: ${schedule.missed} ticks up to ${schedule.lastMissed} were missed`));
    }
  });

  it('lose no tick while the disk is full', async (t) => {
    const akis = await serve(t, instant('w'));
    await shown(akis, 'w', (s) => s.last);
    const makeRoom = akis.fillDisk();
    await until(() => /the store is failing/.test(akis.log));
    await sleep(1500);
    makeRoom();
    await assertEveryTickOnce(akis, 'w');
  });

  it('skip or queue a tick while the last run goes on, across a crash, but not for one that faulted', async (t) => {
    const service = await mock(t, () => ({ status: 400 }));
    const akis = await serve(t, [
      gated('skip', [], { schedule: { cron: SECONDLY } }),
      gated('queue', [], { schedule: { cron: SECONDLY, overlap: 'queue' } }),
      straight('faulty', [call('c', service.url)], { schedule: { cron: SECONDLY } }),
    ]);
    await shown(akis, 'queue', (s) => s.last && s.waiting.length);
    await akis.crash();
    const skip = await shown(akis, 'skip', (s) => s.skipped >= 2), queue = (await ask(akis, 'queue')).json;
    await until(() => akis.log.includes(`skipped: the instance ${skip.last.instance.id} had not finished`));
    for (const [key, { last }] of Object.entries({ skip, queue })) {
      assert.equal((await started(akis, key)).length, 1);
      await akis.instance(key, last.instance.id).fire('go');
    }
    assert.equal((await shown(akis, 'queue', (s) => lastTick(s) > lastTick(queue))).last.scheduledAt, queue.waiting[0]);
    assert(lastTick(await shown(akis, 'skip', (s) => lastTick(s) > lastTick(skip))) > Date.parse(skip.lastSkipped));

    await until(async () => (await started(akis, 'faulty')).length >= 2);
    const { key } = (await ask(akis, 'faulty')).json.last.instance;
    await akis.instance('faulty', key).reaches('work/F');
  });

  it('count and log a start that is refused, once, and keep secrets out of the reason', async (t) => {
    const secrets = tempFolder(t, { token: 'hush-hush' });
    const akis = await serve(t, [
      instant('schema', {}, { start: { schema: { required: ['book'] } } }),
      instant('mapping', {}, { start: { mapping: handler('throw new Error(`no ${context.secrets.token}`);') } }),
    ], { args: ['--secrets', secrets] });
    for (const [key, reason] of Object.entries({ schema: /book/, mapping: /no \*\*\*/ })) {
      const schedule = await shown(akis, key, (s) => s.refused >= 2);
      assert.match(schedule.refusal, reason);
      assert.deepEqual([schedule.last, await started(akis, key)], [undefined, []]);
      const line = `schedule test/${key}: the tick of ${new Date(firstTick(schedule)).toISOString()} was refused: `;
      await until(() => akis.log.includes(line));
      assert.equal(akis.log.split(line).length, 2);
    }
    assert.doesNotMatch(akis.log, /hush-hush/);
  });

  it('follow publications: a new line, a version that cannot run yet, and one with no schedule', async (t) => {
    const akis = await serve(t, instant('w', { cron: '@yearly', catchUp: 'all' }));
    const publish = async (definition) => assert.equal((await akis.publish(definition)).status, 200);
    const before = Date.now();
    await publish(instant('w', { catchUp: 'all' }, { version: '1.1.0' }));
    assert(firstTick(await shown(akis, 'w', (s) => s.last)) > before);

    await publish(instant('w', { catchUp: 'all' }, { version: '1.2.0', start: { schema: { key: 'input' } } }));
    await until(() => /schedule test\/w: paused, because version 1.2.0 .* is refused/.test(akis.log));
    assertProblem(await ask(akis, 'w'), 400, 'App:900006', /no schema "input"/);
    await sleep(1100);
    await publish(component('sys-schemas', 'input', { schema: { type: 'object' } }));
    await assertEveryTickOnce(akis, 'w');
    assert.equal((await akis.send((await ask(akis, 'w')).json.last.instance.href)).json.flowVersion, '1.2.0');

    await publish(workflow('w', { done: finish }, { version: '2.0.0' }));
    assertProblem(await ask(akis, 'w'), 404, 'notfound', /version 2.0.0 .* has no schedule/);
  });

  it('are refused at load with every fault by name', async (t) => {
    const akis = await serve(t, instant('w', { cron: '61 * * FOO *', timeZone: 'Mars/Olympus', overlap: 'never', data: [] }));
    await until(() => /is not served/.test(akis.log));
    for (const fault of [/cron: in the minute, "61" .*; in the month, "FOO"/, /timeZone: there is no time zone "Mars\/Olympus"/,
      /overlap: must be one of: skip allow queue/, /data: must be an object/])
      assert.match(akis.log, new RegExp(`w.json: attributes.schedule.${fault.source}`));

    const zones = ['../zoneinfo/UTC', '/usr/share/zoneinfo/UTC', 'Europe/../UTC', 'Europe', 'localtime', 'right/UTC', 'UTC\0', ''];
    for (const timeZone of zones)
      assertProblem(await akis.publish(instant('p', { timeZone })), 400, 'App:900006', /schedule.timeZone: /);
    assertProblem(await akis.publish(instant('p', { cron: null })), 400, 'App:900006', /schedule.cron: is required/);
    assertProblem(await akis.publish(instant('p', { cron: '0 0 30 2 *' })), 400, 'App:900006', /never fires/);
  });

  it('leave an instance able to finish when their zone has gone from the system', async (t) => {
    const TZDIR = tempFolder(t, { 'Asia/Atlantis': fs.readFileSync('/usr/share/zoneinfo/Asia/Kathmandu') });
    const akis = await serve(t, gated('w', [], { schedule: { cron: '@yearly', timeZone: 'Asia/Atlantis' } }), { env: { TZDIR } });
    assert.match((await ask(akis, 'w')).json.next[0], /-12-31T18:15:00.000Z$/);
    const instance = await akis.begin('w');
    fs.rmSync(`${TZDIR}/Asia/Atlantis`);
    await akis.crash();
    await until(() => /schedule test\/w: paused, .* no time zone "Asia\/Atlantis"/.test(akis.log));
    await instance.fire('go');
    await instance.reaches('done/C');
  });

  it('are shown to operators only', async (t) => {
    const akis = await serve(t, instant('w', { cron: '@yearly' }), { args: ['--trust-gateway'] });
    assertProblem(await ask(akis, 'w', { headers: { role: 'clerk' } }), 403, 'Authorization:110001', /akis.admin/);
    assert.equal((await ask(akis, 'w', { headers: { role: 'akis.admin' } })).json.cron, '@yearly');
    assertProblem(await ask(akis, 'x', { headers: { role: 'akis.admin' } }), 404, 'Instance:100015', /no workflow/);
  });
});
