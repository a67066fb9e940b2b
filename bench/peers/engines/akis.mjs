// Akis with its default settings. Its workflows are in bench/workflows/.
import assert from 'node:assert/strict';
import { AKIS_PORT as port, launch } from '../../akis.mjs';
import { request } from '../client.mjs';

const instances = (flow) => `/api/v1/bench/workflows/${flow}/instances`;
const [steps, calls, waiting] = ['three-steps', 'three-calls', 'step-and-wait'].map(instances);
const withKey = (input) => ({ key: `order-${input.n}`, attributes: input });
const is = (status) => ({ status: { eq: status } });

const list = async (flow, filter, size = 1) =>
  (await request(port, `${flow}?pageSize=${size}&filter=${encodeURIComponent(JSON.stringify(filter))}`)).items;
const count = async (flow, status) => (await list(flow, { filter: is(status), aggregations: { count: true } }))[0]?.count ?? 0;

export const akis = {
  title: 'Akis',
  ours: true,
  needs: [],
  port,
  routes: {
    run: `${steps}/start?sync=true`,
    submit: `${steps}/start`,
    calls: `${calls}/start?sync=true`,
    park: `${waiting}/start`,
    signal: `PATCH ${waiting}/order-#/transitions/signal?sync=true`,
  },
  spentLogs: ['*-wal', '*-shm'],
  start: (site) => launch(site),
  bodyOf: (route, input) => (route === 'park' ? withKey(input) : input),
  drained: async () => (await list(steps, is('B'))).length + (await list(waiting, is('B'))).length === 0,
  count: async (state) => (state === 'waiting' ? count(waiting, 'A') : await count(steps, 'C') + await count(calls, 'C')),
  results: async (wanted) => (await list(steps, is('C'), wanted)).map(({ attributes }) => attributes),

  // A poller is told the new state, and would read the data if it wanted that.
  async hold(n, onSocket) {
    const read = (name, options) => request(this.pollPort ?? port, `${waiting}/order-${n}/functions/${name}`, undefined, options);
    const { eTag } = await read('state');
    return {
      answer: read('state', { headers: { 'if-none-match': eTag }, onSocket }),
      async outcome({ status }) {
        assert.equal(status.code, 'C');
        return (await read('data')).data;
      },
    };
  },
};

// Each instance has a business key, as each of the peers' workflows has.
export const akisKeyed = { ...akis, title: 'Akis, with keys', variant: true, routes: { run: akis.routes.run }, bodyOf: (_, input) => withKey(input) };
