// Several domains on one server.
import { test } from 'node:test';
import { component, straight, workflow } from './definitions.mjs';
import { assert, serve } from './support.mjs';

test('a task that names no domain means its own, whoever uses it', async (t) => {
  const akis = await serve(t, []);
  const far = (one) => ({ ...one, domain: 'far' });
  for (const one of [
    straight('user', [{ task: { key: 'begin', domain: 'far' } }]),
    workflow('target', { near: {} }),
    far(workflow('target', { far: {} })),
    far(component('sys-tasks', 'begin', { type: '11', config: { flow: 'target' } })),
  ]) assert.equal((await akis.publish(one)).status, 200);
  assert.equal((await akis.start('user')).json.attributes.currentState, 'far');
});

test('the health routes name a domain that was published after the start', async (t) => {
  const akis = await serve(t, []);
  await akis.publish(workflow('w', { wait: {} }));
  assert.equal((await akis.send('/health')).json.domain, 'test');
});
