// Views, and how the catalog follows what a definition refers to.
import { test } from 'node:test';
import { component, finish, manual, passing, subflow, workflow } from './definitions.mjs';
import { allow, as, idle, view } from './offers.mjs';
import { assert, assertProblem, serve, until } from './support.mjs';

const viewOf = (instance, query = '', options = {}) => instance.get(`/functions/view${query}`, options);
const keyOf = async (...asked) => (await viewOf(...asked)).json.key;

test('a view is handed out as it was written, with the label for the language', async (t) => {
  const labels = [{ label: 'Form', language: 'en-US' }, { label: 'Başvuru', language: 'tr-TR' }];
  const akis = await serve(t, [
    view('form', { content: '{"n": 12345678901234567890}', display: { sdi: 'popup', mdi: 'drawer' }, renderer: 'r', labels }),
    workflow('w', { a: {
      view: { view: { key: 'form', domain: 'test', flow: 'sys-views', version: '1.0.0' }, loadData: true, extensions: ['x'] },
      transitions: [manual('html', 'a', { view: { type: 'html', content: '{"a":1}', display: 'inline' } }), manual('bare', 'a')],
    } }),
  ]);
  const instance = await akis.begin('w');
  const answer = await viewOf(instance, '', { headers: { 'accept-language': 'tr' } });
  const { content, ...rest } = answer.json;
  assert.deepEqual(rest, { key: 'form', type: 'Json', display: 'popup', modes: { sdi: 'popup', mdi: 'drawer' }, renderer: 'r', label: 'Başvuru', labels });
  assert.match(answer.text, /"content":{"n":12345678901234567890}/);
  assert.deepEqual((await viewOf(instance, '?TransitionKey=html')).json, { type: 'Html', content: '{"a":1}', display: 'inline', label: '' });
  assertProblem(await viewOf(instance, '?transitionKey=bare'), 404, 'notfound', /"bare"/);
  assertProblem(await viewOf(instance, '?transitionKey=nope'), 404, 'notfound', /"nope"/);

  const { json } = await instance.poll();
  assert.deepEqual([json.view.hasView, json.view.loadData, json.transitions.map((one) => one.view.hasView)], [true, true, [true, false]]);
  assert.match(json.data.href, /\?extensions=x$/);
  assert.equal(akis.complaints, '');
});

test('the first view whose rule holds is chosen, and a rule that fails is passed over', async (t) => {
  const rules = [
    { rule: 'data.no.such', view: 'broken' },
    { rule: 'context.headers["x-app"] === "ios"', view: 'phone' },
    { rule: 'data.total > 100', view: 'large' },
  ];
  const akis = await serve(t, [
    ...['broken', 'phone', 'large', 'plain'].map((key) => view(key)),
    idle('list', {}, { view: 'broken', views: [...rules, { view: 'plain' }] }),
    idle('rules', {}, { view: { rules, default: { view: 'plain' } } }),
    idle('strict', {}, { views: rules }),
  ]);
  for (const flow of ['list', 'rules']) {
    const instance = await akis.begin(flow, { total: 1 });
    assert.deepEqual([await keyOf(instance), await keyOf(instance, '', { headers: { 'x-app': 'ios' } })], ['plain', 'phone']);
    await instance.fire('write', { total: 101 });
    assert.equal(await keyOf(instance), 'large');
  }
  assertProblem(await viewOf(await akis.begin('strict')), 404, 'notfound', /no view/);
  await until(() => /a view's rule failed/.test(akis.log));
});

test("a wizard shows its transition's view", async (t) => {
  const akis = await serve(t, [view('own'), view('step'), workflow('w', {
    one: { stateType: 'wizard', view: 'own', transitions: [manual('next', 'two', { view: 'step' })] },
    two: { stateType: 5, view: 'own', transitions: [manual('next', 'done')] },
    done: finish,
  })]);
  const instance = await akis.begin('w');
  assert.equal(await keyOf(instance), 'step');
  await instance.fire('next');
  assert.equal(await keyOf(instance), 'own');
});

test("a subflow's view comes first, by its own data and after the parent's overrides", async (t) => {
  const akis = await serve(t, [
    ...['outer', 'inner', 'swapped'].map((key) => view(key)),
    idle('child', {}, { views: [{ rule: 'data.shown', view: 'inner' }] }),
    workflow('plain', { in: subflow('child', 'done', { view: 'outer' }), done: finish }),
    workflow('swaps', {
      in: subflow('child', 'done', { mapping: passing('{ shown: true }', '{}'), overrides: { states: { wait: { views: { inner: { key: 'swapped' } } } } } }),
      done: finish,
    }),
  ]);
  const instance = await akis.begin('plain');
  assert.equal(await keyOf(instance), 'outer');
  await instance.fire('write', { shown: true });
  assert.equal(await keyOf(instance), 'inner');
  assert.equal(await keyOf(await akis.begin('swaps')), 'swapped');
});

test('a view is for those who may read the instance', async (t) => {
  const akis = await serve(t, [view('v'), idle('w', { queryRoles: allow('clerk') }, { view: 'v' })]);
  const instance = await akis.begin('w', {}, as('clerk'));
  assert.deepEqual([(await viewOf(instance)).status, await keyOf(instance, '', as('clerk'))], [403, 'v']);
});

test('a workflow takes up a view that is published later, and an instance keeps its own', async (t) => {
  const akis = await serve(t, []);
  assert.equal((await akis.publish(idle('w', {}, { view: { view: { key: 'v', version: '1' } } }))).status, 200);
  assertProblem(await akis.start('w'), 400, 'App:900006', /there is no view "v"/);
  await akis.publish(view('v', { content: { n: 1 } }));
  const old = await akis.begin('w');
  await akis.publish(view('v', { content: { n: 2 } }, '1.1.0'));
  await akis.publish(view('v', { content: { n: 3 } }, '2.0.0'));
  const fresh = await akis.begin('w');
  await akis.crash();
  assert.deepEqual([(await viewOf(old)).json.content, (await viewOf(fresh)).json.content], [{ n: 1 }, { n: 2 }]);
});

test('a bad view is refused with all its faults, and so is a workflow that shows it', async (t) => {
  const akis = await serve(t, [view('bad', { type: 2 }), idle('w', {}, { view: 'bad' })]);
  assertProblem(await akis.start('w'), 400, 'App:900006', /the view "bad" is refused: attributes.content: must be a string/);
  const refused = await akis.publish(component('sys-views', 'v', { type: 9, display: 3 }));
  assert.deepEqual(Object.keys(refused.json.errors).sort(), ['attributes.content', 'attributes.display', 'attributes.type']);
  const choices = await akis.publish(idle('x', {}, { views: [{ rule: '(' }, { view: { content: 1 }, extensions: [1] }, 7] }));
  assert.deepEqual(Object.keys(choices.json.errors).map((path) => path.replace(/.*views/, '')),
    ['[0].rule', '[0].view', '[1].extensions[0]', '[1].view.content', '[2]']);
});
