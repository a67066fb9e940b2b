// Two nodes on one store, and requests that come to both.
import { test } from 'node:test';
import { act } from './calling.mjs';
import { auto, call, code, count, finish, gated, handler, manual, set, straight, subflow, workflow } from './definitions.mjs';
import { event, fire, on, tick } from './eventful.mjs';
import { assert, assertProblem, latch, mock, placeOf, serve, sleep, until } from './support.mjs';

const times = (length, make) => Promise.all(Array.from({ length }, (_, i) => make(i)));

// Its call to /hold/NAME is answered when the test says so.
const holding = (url) => call('hold', url, {
  mapping: code('export function inputHandler(task, { instance }) { task.url += "/hold/" + instance.data.name; }'),
});

const flows = (url) => [
  gated('gated', [count('runs')]),
  workflow('counter', { open: { transitions: [manual('add', '$self', { onExecutionTasks: [count('sum')] })] } }),
  workflow('slow', {
    wait: { transitions: [manual('go', 'done', { onExecutionTasks: [holding(url)] })] }, done: finish, canceled: finish,
  }, { cancel: { key: 'cancel', target: 'canceled' }, updateData: { key: 'note' } }),
  workflow('noted', { open: {} }, { updateData: { key: 'note', onExecutionTasks: [call('c', url), count('notes')] } }),
  workflow('parent', { busy: subflow('slow', 'done'), done: finish }),
  workflow('seat', {
    open: { transitions: [manual('hold', 'held', { resourceLock: { action: 'Acquire', onConflict: 'Reject', keyExpression: handler('return context.instance.data.seat') } })] },
    held: {},
  }),
  workflow('order', { work: { onEntries: [call('c', url)], transitions: [auto('on', 'open')] }, open: { transitions: [tick(), on('end', 'done')] }, done: finish }, { event }),
  workflow('outer', { busy: subflow('order', 'done'), later: { transitions: [on('end', 'done')] }, done: finish }, { event }),
  workflow('ring', {
    wait: { transitions: [manual('touch', '$self'), manual('go', '$self', {
      onExecutionTasks: [holding(url), act('trigger', { flow: 'ring', transitionName: 'touch', timeoutSeconds: 3600, acceptedStatusCodes: ['400'] }, 'task.key = data.next;')],
    })] },
  }),
];

test('two nodes', { concurrency: true }, async (t) => {
  const holds = new Map();
  const hold = (name) => holds.getOrInsertComputed(`/hold/${name}`, latch);
  const service = await mock(t, ({ url }) => holds.get(url));
  const called = (name, count = 1) => until(() => service.to(`/hold/${name}`).length >= count);
  const a = await serve(t, flows(service.url), { store: 'postgres' });
  const b = await a.peer();
  const either = (i) => (i % 2 ? b : a);

  // Begins on `a` what then waits for its call, and gives the instance as `b` reaches it.
  async function atWork(flow, name) {
    hold(name);
    const instance = await a.begin(flow, { name });
    assert.equal((await instance.fire('go', {}, { sync: false })).status, 202);
    await called(name);
    return b.instance(flow, instance.id);
  }

  t.test('take turns with one instance, and wake each other\'s polls', async () => {
    const { id } = await a.begin('counter');
    for (let i = 0; i < 6; i++) {
      const polled = either(i).instance('counter', id);
      const { etag } = (await polled.poll()).headers;
      const polling = polled.poll({ 'if-none-match': etag, prefer: 'wait=3600' });
      assert.equal((await either(i + 1).instance('counter', id).fire('add')).json.attributes.sum, i + 1);
      assert.equal((await polling).status, 200);
    }
  });

  t.test('refuse an ordinary transition while the other is at work, and take an update', async () => {
    const instance = await atWork('slow', 'busy');
    assertProblem(await instance.fire('go'), 409, 'Instance:100031', /busy/);
    const [polling, noting] = [instance.poll({ prefer: 'wait=3600' }), instance.fire('note', { noted: true })];
    await until(async () => (await instance.data()).noted);
    hold('busy').open();
    assert.deepEqual([(await polling).json.state, placeOf(await noting), service.to('/hold/busy').length], ['done', 'done/C', 1]);
  });

  t.test('let a cancel overtake the other\'s call', async () => {
    const instance = await atWork('slow', 'canceled');
    assert.equal(placeOf(await instance.fire('cancel')), 'canceled/C');
  });

  t.test('show a family that the other moves', async () => {
    hold('family');
    const parent = await a.begin('parent', { name: 'family' });
    const [child] = await parent.children();
    await child.fire('note', { name: 'family' });
    await parent.fire('go', {}, { sync: false });
    await called('family');
    const polling = b.instance('parent', parent.id).poll({ prefer: 'wait=3600' });
    assert.equal(await b.instance('parent', parent.id).where(), 'wait/B');
    hold('family').open();
    assert.equal((await polling).json.state, 'done');
  });

  t.test('apply an Idempotency-Key once', async () => {
    const { id } = await a.begin('counter');
    for (let round = 1; round <= 4; round++) {
      const headers = { 'idempotency-key': `r${round}` };
      const starts = await times(4, (i) => either(i).start('gated', {}, { headers }));
      assert.equal(new Set(starts.map(({ json }) => json.id)).size, 1);
      const adds = await times(4, (i) => either(i).instance('counter', id).fire('add', {}, { headers }));
      assert.deepEqual(adds.map(({ json }) => json.attributes?.sum), Array(4).fill(round));
    }
  });

  t.test('give a business key to one instance', () => times(6, async (n) => {
    const starts = await times(4, (i) => either(i).start('gated', { key: `k${n}`, attributes: {} }));
    assert.deepEqual(starts.map(placeOf), Array(4).fill('wait/A'));
    assert.equal(new Set(starts.map(({ json }) => json.id)).size, 1);

    const fired = await times(4, (i) => either(i).instance('gated', `k${n}`).fire('go'));
    assert.deepEqual(fired.filter(({ status }) => status === 200).map(({ json }) => json.attributes.runs), [1]);
  }));

  t.test('give a resource lock to one instance', () => times(5, async (seat) => {
    const rivals = await times(4, (i) => either(i).begin('seat', { seat: `s${seat}` }));
    const answers = await Promise.all(rivals.map((rival) => rival.fire('hold')));
    assert.deepEqual(answers.map(({ status }) => status).sort(), [200, 409, 409, 409]);
  }));

  t.test('apply each of a storm of updates once', async () => {
    const { id } = await a.begin('noted');
    await times(6, async (i) => {
      for (let n = 0; n < 8; n++) {
        const answer = await either(i).instance('noted', id).fire('note', { [`from${i}`]: n }, { sync: n % 4 === 3 });
        assert.equal(answer.status, n % 4 === 3 ? 200 : 202, answer.text);
      }
    });
    assert.deepEqual(await b.instance('noted', id).data(), { notes: 48, from0: 7, from1: 7, from2: 7, from3: 7, from4: 7, from5: 7 });
  });

  t.test('lose no event that meets a start or a rest, and apply no repeat', () => times(6, async (k) => {
    const key = `e${k}`;
    const send = (i, n) => fire(either(i), 'tick', { instanceKey: key, id: `${key}/${n}`, body: { n } });
    const answers = await Promise.all([
      either(k).start('order', { key, attributes: {} }),
      ...[0, 1].map(async (i) => {
        for (let n = 0; n < 3; n++) assert.equal((await send(i, n)).status, 200);
      }),
    ]);
    const instance = answers[0].instance;
    await instance.reaches('open/A');
    assert.deepEqual((await instance.data()).seen, [0, 1, 2]);
  }));

  t.test('lose no event that meets the birth of a subflow', () => times(6, async (k) => {
    const outer = await either(k).begin('outer', { key: `o${k}`, attributes: {} }, { sync: false });
    const answer = await fire(either(k + 1), 'end', { instanceKey: `o${k}` }, {}, 'outer');
    assert.equal(answer.status, 200, answer.text);
    await outer.reaches('done/C');
  }));

  t.test('refuse one call of a cycle that spans them', async () => {
    hold('ring');
    const ring = await times(3, (n) => either(n).begin('ring', { key: `k${n}`, attributes: { name: 'ring', next: `k${(n + 1) % 3}` } }));
    const going = Promise.all(ring.map((member) => member.fire('go')));
    await called('ring', 3);
    hold('ring').open();
    const places = (await going).map(placeOf);
    assert.deepEqual(places.toSorted(), ['wait/A', 'wait/A', 'wait/F']);
    assert.match((await ring[places.indexOf('wait/F')].incident()).message, /^the calls form a cycle/);
  });

  const version = (key, n, mark = n) => straight(key, [set(`{ mark: ${mark} }`)], { version: `1.0.${n}` });

  // It writes past the publishers' lock, so no other publication may be under way.
  await t.test('find a publication that no news tells of, in the time that its answer takes', async () => {
    await b.begin('gated');
    a.sql(`INSERT INTO components (component) VALUES ($$${JSON.stringify(version('untold', 0))}$$)`);
    await sleep(25);
    assert.equal(placeOf(await b.start('untold')), 'done/C');
  });

  t.test('use at once what the other has published', async () => {
    for (let n = 0; n < 4; n++) {
      assert.equal((await either(n).publish(version('fresh', n))).status, 200);
      assert.equal((await either(n + 1).start('fresh')).json.attributes?.mark, n);
    }
  });

  t.test('take one of two contents for a version', async () => {
    for (let n = 0; n < 3; n++) {
      const answers = await times(2, (i) => either(i).publish(version('contested', n, i)));
      assert.deepEqual(answers.map(({ status }) => status).sort(), [200, 409]);
      const winner = answers.findIndex(({ status }) => status === 200);
      assert.deepEqual(await times(2, async (i) => (await either(i).start('contested')).json.attributes.mark), [winner, winner]);
    }
  });
});
