// A real vNext domain, unchanged.
import fs from 'node:fs';
import { test } from 'node:test';
import { Server, assert, root } from './support.mjs';

const touch = `${root}../shared/samples/touch`;
const skip = !fs.existsSync(touch);

async function walk(instance, names) {
  for (const name of names) {
    const answer = await instance.fire(name);
    assert.equal(answer.status, 200, answer.text);
  }
  return instance.where();
}

test('all ten workflows of a real domain run', { skip }, async (t) => {
  const akis = await new Server(t, touch, { domain: 'touch' }).up();
  assert.match(akis.banner, /serves 10 workflows/);
  assert.doesNotMatch(akis.complaints, /warning|error/);
  const walks = [
    ['absence-entry', ['schedule'], 'scheduled/A'],
    ['advisor-card', ['complete-onboarding', 'submit'], 'card-view/A'],
    ['advisor-hub', ['edit-reservation', 'cancel-request', 'confirm-cancel'], 'main/A'],
    ['investment-advisor', ['activate', 'go-busy'], 'busy/A'],
    ['past-conversations', ['view-detail'], 'detail/A'],
    ['portfolio-manager', ['activate', 'start-vacation'], 'on-vacation/A'],
    ['rezervation', ['confirm-selection', 'create-appointment', 'start-meeting', 'accept', 'end-meeting'], 'meet-completed/C'],
    ['risk-assessment', ['cancel'], 'cancelled/C'],
    ['start-chat', ['open-chat', 'close-chat'], 'chat-closed/C'],
    ['update-rezervation', ['confirm-selection', 'update-appointment'], 'success/C'],
  ];
  for (const [flow, names, end] of walks) assert.equal(await walk(await akis.begin(flow), names), end, flow);
});

test('advisor-card reaches a grandchild and comes back, through its own id alone', { skip }, async (t) => {
  const akis = await new Server(t, touch, { domain: 'touch' }).up();
  const card = await akis.begin('advisor-card', { key: 'ada' });
  assert.equal(await walk(card, ['go-to-hub', 'start-chat']), 'chat-init/A');
  const { activeCorrelations } = (await card.poll()).json;
  assert.deepEqual(activeCorrelations.map((link) => link.subFlowName), ['advisor-hub', 'start-chat']);
  assert.equal(await walk(card, ['open-chat', 'close-chat']), 'main/A');
  assert.equal(await walk(card, ['start-chat', 'cancel']), 'main/A');
  assert.equal(await card.own(), 'subflow-advisor-hub/B');
});
