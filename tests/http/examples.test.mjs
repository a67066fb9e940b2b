import { execSync } from 'node:child_process';
import { test } from 'node:test';
import { secrets } from './lender.mjs';
import { Server, assert, placeOf, root, tempFolder, until } from './support.mjs';

// As `./dev run` serves them.
const examples = (t) => new Server(t, `${root}examples`, { domain: 'shop', args: ['--secrets', tempFolder(t, secrets)] }).up();

test('the curl line that the server prints starts an order, which ships after kill -9', async (t) => {
  const akis = await examples(t);
  assert.equal(akis.complaints, '');
  const [line] = await until(() => akis.banner.match(/curl .*'\n/));
  const order = JSON.parse(execSync(line, { stdio: 'pipe' }));
  assert.deepEqual([order.currentState, order.attributes.totalCents, order.attributes.payment.paid], ['packing', 900, true]);
  await akis.crash();
  await akis.instance('order', order.id).reaches('shipped/C');
});

test('an order can be refused, or declined and paid again', async (t) => {
  const akis = await examples(t);
  assert.equal(placeOf(await akis.start('order', { items: [{ sku: 'gold', quantity: 1 }] })), 'refused/C');
  const declined = await akis.start('order', { items: [{ sku: 'tea', quantity: 1 }], card: 'expired' });
  assert.deepEqual([placeOf(declined), declined.json.attributes.payment.reason], ['declined/A', 'the card has expired']);
  assert.equal(placeOf(await declined.instance.fire('pay-again', { card: 'new' })), 'packing/A');
});

test('a large expense waits for a person', async (t) => {
  const akis = await examples(t);
  assert.equal(placeOf(await akis.start('expense', { amount: 20 })), 'approved/C');
  const claim = await akis.begin('expense', { amount: 250 });
  const { json } = await claim.fire('approve', { comment: 'fine', amount: 9999 }, { headers: { act_sub: 'manager' } });
  assert.deepEqual([json.currentState, json.attributes.amount, json.attributes.decision.by], ['approved', 250, 'manager']);
});

test('an invoice gets three reminders', async (t) => {
  const akis = await examples(t);
  const invoice = await akis.begin('invoice', { number: 7, remindEvery: 'PT0.05S' });
  await invoice.reaches('overdue/C');
  await until(() => akis.log.match(/reminder \d for invoice 7/g)?.length === 3);
});

test('a transfer shows its receipt until it is acknowledged', async (t) => {
  const akis = await examples(t);
  const transfer = await akis.begin('transfer', { amount: 10, to: 'savings' }, { sync: false });
  const { json } = await transfer.poll();
  assert.deepEqual([json.state, (await transfer.data()).receipt.to], ['receipt', 'savings']);
  await akis.send(json.interaction.ack.href, { method: 'POST' });
  assert.equal(await transfer.where(), 'done/C');
});
