// Each path of examples/loan.
import { execSync } from 'node:child_process';
import fs from 'node:fs';
import { test } from 'node:test';
import { ada, allToldOf, application, as, lender, manager, officer, secrets, sign } from './lender.mjs';
import { Server, assert, assertProblem, latch, placeOf, root, tempFolder, until } from './support.mjs';

async function apply(akis, attributes, key) {
  return (await akis.begin('loan', { key, attributes }, ada)).as(officer);
}

test('the walk in its README ends with a paid loan', async (t) => {
  const akis = await new Server(t, `${root}examples/loan`, { domain: 'lending', args: ['--secrets', tempFolder(t, secrets)] }).up();
  const [, commands] = fs.readFileSync(`${root}examples/loan/README.md`, 'utf8').match(/```sh\n(.*?)```/s);
  const told = execSync(commands.replace('http://127.0.0.1:4201', akis.url), { stdio: 'pipe' }).toString();
  assert.match(told, /"state":"result".*"currentState":"paid"/);
  const undone = await apply(akis, application(800, { months: 13 }));
  await undone.reaches('unwound/C');
  assert.doesNotMatch(akis.log, /error/);
});

test('a good application is paid, once, and shown until it is acknowledged', async (t) => {
  const both = latch();
  let asked = 0;
  const { akis, partners, payouts } = await lender(t, { hooks: { async scores() {
    if (++asked === 2) both.open();
    await both;
  } } });
  const refused = await akis.start('loan', application(800, { amount: 1, scores: {} }), ada);
  assert.deepEqual([refused.status, refused.json.error.validationErrors.length], [400, 2]);

  const loan = await apply(akis, application(800), 'a-1');
  assert.deepEqual(partners.to('/scores').map(({ headers }) => headers.authorization), Array(2).fill(`Bearer ${secrets.BUREAU_TOKEN}`));
  assert.deepEqual([await loan.where(), (await loan.data()).scores], ['signing/A', { north: 800, south: 800 }]);
  assert.equal((await loan.as(ada).data()).scores, undefined);
  assert.equal((await loan.as(as('eve')).get()).status, 403);

  assert.equal((await sign(akis, loan.id, 'forged')).status, 401);
  assertProblem(await loan.fire('signed'), 403, 'Transition:100010', /engine/);
  for (let i = 0; i < 2; i++) assert.equal((await sign(akis, loan.id)).status, 200);
  const { state, interaction } = (await loan.as(ada).poll()).json;
  assert.deepEqual([state, interaction.terminateLongPoll], ['result', true]);
  await akis.send(interaction.ack.href, { method: 'POST', ...ada });
  await loan.reaches('paid/C');

  const again = await akis.start('loan', { key: 'a-1', attributes: application(800) }, ada);
  assert.deepEqual([again.json.id, placeOf(again)], [loan.id, 'paid/C']);
  assert.deepEqual(payouts.map(({ reference, amount }) => [reference, amount]), [[loan.id, 5000.1]]);
});

test('the scores and the amount decide', async (t) => {
  const { akis } = await lender(t);
  const cases = [[application(499), 'declined/C'], [application(699), 'review/A'], [application(900, { amount: 10000.01 }), 'review/A']];
  for (const [attributes, place] of cases) assert.equal(await (await apply(akis, attributes)).where(), place);
  const loan = await apply(akis, application(600));
  assert.equal((await loan.as(ada).fire('withdraw', { scores: {} })).status, 400);
  assert.equal(placeOf(await loan.as(ada).fire('withdraw')), 'withdrawn/C');
});

test('a bureau that is slow or down is asked again, and its token is told to nobody', async (t) => {
  let troubles = [() => latch(), () => ({ status: 503 })];
  const hooks = { scores: (_, { headers }) => headers['x-bureau'] === 'south' && troubles.shift()?.(headers) };
  const { akis, partners } = await lender(t, { hooks, edits: [['"timeoutSeconds": 5', '"timeoutSeconds": 1']] });
  const loan = await apply(akis, application(800));
  assert.deepEqual([await loan.where(), partners.to('/scores').length], ['signing/A', 4]);

  troubles = Array(4).fill((headers) => ({ status: 503, body: { error: `no access for ${headers.authorization}` } }));
  const stuck = await apply(akis, application(800));
  assert.deepEqual([await stuck.where(), (await stuck.incident()).retryCount], ['checking/F', 3]);
  assert.equal((await stuck.retry()).json.status.code, 'A');
  for (const secret of Object.values(secrets)) assert(!(await allToldOf(akis, loan) + await allToldOf(akis, stuck)).includes(secret));
});

test('an officer decides, and is recorded', async (t) => {
  const { akis } = await lender(t);
  const loan = await apply(akis, application(600));
  for (const who of [ada, as('ada', 'officer'), manager]) assert.equal((await loan.as(who).fire('approve')).status, 403);
  const due = (await loan.poll()).json.transitions.find(({ name }) => name === 'escalate').executeAtUtc;
  assert.equal(Math.round((new Date(due) - Date.now()) / 3_600_000), 48);
  const { decision, amount } = (await loan.fire('approve', { comment: 'fine', amount: 99999, by: 'mia' })).json.attributes;
  assert.deepEqual([await loan.where(), decision.made, decision.by, decision.comment, amount], ['signing/A', 'approve', 'omar', 'fine', 5000.1]);
  assert.equal(placeOf(await (await apply(akis, application(600))).fire('reject')), 'declined/C');
});

test('what waits too long goes to a manager, or lapses', async (t) => {
  const { akis } = await lender(t, { edits: [['PT48H', 'PT0.05S'], ['P14D', 'PT0.05S']] });
  for (const [name, end] of [['approve', 'lapsed/C'], ['reject', 'declined/C']]) {
    const loan = await apply(akis, application(600));
    await loan.reaches('escalated/A');
    assert.equal((await loan.fire(name)).status, 403);
    assert.equal((await loan.as(manager).fire(name)).json.attributes.decision.by, 'mia');
    await loan.reaches(end);
  }
});

test('a callback that comes before its wait is kept, across a crash too', async (t) => {
  const { akis, payouts } = await lender(t);
  const loan = await apply(akis, application(600));
  assert.equal((await sign(akis, loan.id)).status, 200);
  await akis.crash();
  assert.deepEqual([await loan.where(), payouts], ['review/A', []]);
  await loan.fire('approve');
  await loan.reaches('result/B');
  assert.equal((await loan.data()).signedAt, '2027-01-05T09:00:00Z');
});

test('a payout is undone if the ledger refuses it, even if the bank is down at first', async (t) => {
  let down = true;
  const { akis, payouts } = await lender(t, { hooks: { bookings: () => ({ status: 422 }), reversals: () => down && { status: 500 } } });
  const loan = await apply(akis, application(800));
  await sign(akis, loan.id);
  await loan.reaches('paying/F');
  assert.equal((await loan.incident()).task, 'reversal');
  down = false;
  await loan.retry();
  assert.deepEqual([await loan.where(), (await loan.data()).payout.reversed, payouts.map(({ reversed }) => reversed)], ['unwound/C', true, [true]]);
});

test('a booking that may exist already does not reverse the payout', async (t) => {
  const answers = [{ status: 503 }, { status: 409 }];
  const { akis, payouts } = await lender(t, { hooks: { bookings: () => answers.shift() } });
  const loan = await apply(akis, application(800));
  await sign(akis, loan.id);
  await loan.reaches('paying/F');
  assert.deepEqual([(await loan.incident()).task, payouts.map(({ reversed }) => reversed)], ['booking', [false]]);
});

test('a payout whose answer is lost waits for an operator', async (t) => {
  const { akis, payouts, day } = await lender(t, { hooks: { after: (name, _, { socket }) => name === 'payouts' && socket.destroy() } });
  const loan = await apply(akis, application(800));
  await sign(akis, loan.id);
  await loan.reaches('paying/F');
  assert.equal((await loan.incident()).errorCode, 'Task:Http:payout:OutcomeUnknown');
  assert.equal((await loan.retry()).status, 409);
  assert.equal((await loan.get('/settle', { method: 'POST', body: { outcome: 'succeeded', data: { id: 1, day } } })).status, 200);
  await loan.reaches('result/B');
  assert.deepEqual([payouts.length, (await loan.data()).payout.id], [1, 1]);
});

test('the reconciliation is due each night, and finds a difference', async (t) => {
  const accountant = as('ann', 'accountant');
  const { akis, payouts } = await lender(t, { hooks: { bookings: ({ months }) => months === 13 && { status: 422 } } });
  const { json } = await akis.send('/api/v1/lending/workflows/reconciliation/schedule', accountant);
  assert.match(JSON.stringify(json.next), /T00:30:00/);
  for (const [months, end] of [[12, 'result/B'], [24, 'result/B'], [13, 'unwound/C']]) {
    const loan = await apply(akis, application(800, { months }));
    await sign(akis, loan.id);
    await loan.reaches(end);
  }
  const tomorrow = { scheduledAt: new Date(Date.now() + 86_400_000) };
  const balanced = await akis.start('reconciliation', tomorrow, accountant);
  assert.deepEqual([placeOf(balanced), balanced.json.attributes.ours], ['balanced/C', { count: 2, sum: 10000.2 }]);
  payouts.push({ amount: 1, reversed: false });
  const differing = await akis.begin('reconciliation', tomorrow, accountant);
  assert.equal(placeOf(await differing.as(accountant).fire('explain', { note: 'a fee' })), 'balanced/C');
  assert.deepEqual(await differing.as(accountant).hops(), ['begin', 'differ', 'explain']);
});

test('the schedule starts the reconciliation by itself', async (t) => {
  const { akis } = await lender(t, { edits: [['30 3 * * *', '* * * * * *']] });
  const runs = async () => (await akis.send('/api/v1/lending/workflows/reconciliation/instances', as('ann', 'accountant'))).json.items;
  const run = await until(async () => (await runs()).find(({ metadata }) => metadata.status.code === 'C'));
  assert.deepEqual([run.metadata.currentState, run.attributes.theirs], ['balanced', { count: 0, sum: 0 }]);
});
