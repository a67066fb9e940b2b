// Akis with its default settings. Its workflows are in bench/workflows/.
import assert from 'node:assert/strict';
import { AKIS_PORT as port, launch } from '../../akis.mjs';
import { retry } from '../../support.mjs';
import { request } from '../client.mjs';

const instances = (flow) => `/api/v1/bench/workflows/${flow}/instances`;
const list = (flow, filter) => request(port, `${instances(flow)}?pageSize=1&filter=${encodeURIComponent(JSON.stringify(filter))}`);
const flows = { completed: ['three-steps', 'three-calls'], waiting: ['step-and-wait'] };
const statuses = { completed: 'C', waiting: 'A' };
const withKey = (input) => ({ key: `order-${input.n}`, attributes: input });

async function countIn(flow, state) {
  const { items } = await list(flow, { filter: { status: { eq: statuses[state] } }, aggregations: { count: true } });
  return items[0].count;
}

export const akis = {
  title: 'Akis',
  ours: true,
  port,
  routes: {
    run: `${instances('three-steps')}/start?sync=true`,
    submit: `${instances('three-steps')}/start`,
    calls: `${instances('three-calls')}/start?sync=true`,
    park: `${instances('step-and-wait')}/start`,
  },
  wrap: (input, route) => (route === 'park' ? withKey(input) : input),
  async start(site) {
    launch(site);
    await retry(() => request(port, '/ready'), { everyMs: 1 });
  },
  async drained() {
    const pages = await Promise.all(Object.values(flows).flat().map((flow) => list(flow, { status: { eq: 'B' } })));
    return pages.every(({ items }) => items.length === 0);
  },
  async count(state) {
    const counts = await Promise.all(flows[state].map((flow) => countIn(flow, state)));
    assert(counts.every(Number.isInteger));
    return counts.reduce((a, b) => a + b);
  },
};

export const akisKeyed = { ...akis, title: 'Akis, with keys', routes: { run: akis.routes.run }, wrap: withKey };
