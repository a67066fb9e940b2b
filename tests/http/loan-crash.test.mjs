// The loan example under kill -9, with a bank that pays whenever it is asked.
import { test } from 'node:test';
import { insist, random, underFire } from './fire.mjs';
import { ada, allToldOf, application, lender, officer, secrets, sign } from './lender.mjs';
import { assert, sleep, until } from './support.mjs';

async function oneLoan(akis, name) {
  const attributes = application(800, { months: random(3) ? 12 : 13 });
  const { instance } = await insist((options) => akis.start('loan', { key: name, attributes }, { ...options, headers: { ...options.headers, ...ada.headers } }), name);
  await insist(() => sign(akis, instance.id), name);
  await sleep(random(300));
  return Object.assign(instance.as(officer), { refused: attributes.months === 13 });
}

test('no loan is paid twice, each payout is known or flagged, and each compensation takes effect', async (t) => {
  const hooks = { bookings: ({ months }) => months === 13 && { status: 422 }, after: () => sleep(random(30)) };
  const { akis, payouts, day } = await lender(t, { hooks });
  const loans = await underFire(akis, oneLoan);

  let unknown = 0;
  for (const loan of loans) {
    const paid = () => payouts.filter(({ reference }) => reference === loan.id);
    const end = loan.refused ? 'unwound/C' : 'result/B';
    await until(async () => [end, 'paying/F'].includes(await loan.where()));
    if (await loan.where() !== end) {
      unknown++;
      assert.equal((await loan.incident()).errorCode, 'Task:Http:payout:OutcomeUnknown');
      const id = payouts.indexOf(paid()[0]) + 1;
      await loan.get('/settle', { method: 'POST', body: id ? { outcome: 'succeeded', data: { id, day } } : { outcome: 'notSent' } });
      await loan.reaches(end);
    }
    assert.deepEqual(paid().map(({ reversed }) => reversed), [loan.refused]);
    assert.deepEqual((await loan.data()).payout, { id: payouts.indexOf(paid()[0]) + 1, day, reversed: loan.refused });
  }
  assert.equal(payouts.length, loans.length);
  assert(unknown > 0, 'the kills hit payouts in flight');
  for (const loan of loans.slice(0, 20)) {
    const told = await allToldOf(akis, loan);
    for (const secret of Object.values(secrets)) assert(!told.includes(secret));
  }
  t.diagnostic(`${loans.length} loans, ${unknown} payouts flagged unknown, ${loans.filter(({ refused }) => refused).length} reversed`);
});
